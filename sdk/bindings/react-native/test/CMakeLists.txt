# The bridge as an addon for Node, and the Turbo Module in a program made of React Native's own sources.
cmake_minimum_required(VERSION 3.22)
project(nopal_react_native_tests CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_package(nopal 0.1 REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_search_module(JSC REQUIRED IMPORTED_TARGET javascriptcoregtk-4.1)
find_program(NODE node REQUIRED)
cmake_path(GET NODE PARENT_PATH programs)
find_path(NODE_INCLUDE_DIR node_api.h HINTS ${programs}/../include/node REQUIRED)

set(common ${CMAKE_CURRENT_SOURCE_DIR}/../node_modules/react-native/ReactCommon)
set(core ${common}/react/nativemodule/core)
add_library(react_native STATIC
  ${common}/jsc/JSCRuntime.cpp ${common}/jsi/jsi/jsi.cpp ${common}/react/bridging/LongLivedObject.cpp
  ${core}/ReactCommon/CxxTurboModuleUtils.cpp ${core}/ReactCommon/TurboModule.cpp)
target_include_directories(react_native SYSTEM PUBLIC ${common} ${common}/callinvoker ${common}/jsc ${common}/jsi ${core})
target_compile_definitions(react_native PUBLIC NDEBUG) # its assertions need glog
target_link_libraries(react_native PRIVATE PkgConfig::JSC)

add_compile_options(-Wall -Wextra -Werror)
add_library(bridge STATIC ../cpp/bridge.cpp)
target_link_libraries(bridge PRIVATE nopal::nopal Threads::Threads)

add_library(addon MODULE addon.cpp)
target_include_directories(addon SYSTEM PRIVATE ${NODE_INCLUDE_DIR})
target_link_libraries(addon PRIVATE bridge)
set_target_properties(addon PROPERTIES PREFIX "" SUFFIX .node)

add_executable(engine engine.cpp ../cpp/nopal_module.cpp)
target_link_libraries(engine PRIVATE bridge react_native)
