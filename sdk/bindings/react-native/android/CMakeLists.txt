cmake_minimum_required(VERSION 3.22)
project(nopal_react_native CXX)

find_package(ReactAndroid REQUIRED CONFIG)
# Gradle bundles an imported library with the one that links it.
add_library(nopal SHARED IMPORTED)
set_target_properties(nopal PROPERTIES
  IMPORTED_LOCATION ${CMAKE_CURRENT_SOURCE_DIR}/libs/${ANDROID_ABI}/libnopal.so
  INTERFACE_INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/../include)

add_library(nopal_react_native SHARED on_load.cpp ../cpp/bridge.cpp ../cpp/nopal_module.cpp)
target_compile_features(nopal_react_native PRIVATE cxx_std_20)
target_link_libraries(nopal_react_native PRIVATE nopal ReactAndroid::jsi ReactAndroid::reactnative)
target_link_options(nopal_react_native PRIVATE LINKER:-z,max-page-size=16384)
