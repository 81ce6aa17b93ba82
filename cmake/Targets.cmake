# Settings and helpers that every target shares.
if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Inside a project that names no build type, models should still be fast.
add_compile_options($<$<CONFIG:>:-O2>)
set(CMAKE_MACOSX_BUNDLE OFF)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Most of a file's compile time goes to the standard library's templates, so a target's files are compiled several at a
# time. Their private names must therefore differ. -DCMAKE_UNITY_BUILD=OFF suits an editor, and small changes, better.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffunction-sections -fdata-sections)
# Android 15 may have pages of 16 KB, and then loads no library whose segments are aligned to less. The build id tells
# two builds apart where a library has no file of its own, as inside an APK.
if(ANDROID)
  add_link_options(LINKER:-z,max-page-size=16384 LINKER:--build-id)
endif()
find_package(Threads REQUIRED)

# An internal static library. It can call only what its LINKS name, which keeps dependencies pointing one way.
function(nopal_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARG_LINKS})
  set_property(GLOBAL APPEND PROPERTY NOPAL_LIBRARIES ${name})
endfunction()

# A GoogleTest program. Tests are not optimised, because they take longer to compile than to run.
function(nopal_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARG_LINKS} GTest::gmock GTest::gtest_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
endfunction()

# A small program through which the Python tests hold one internal library against its oracle.
function(nopal_test_driver name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARG_LINKS})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
endfunction()

# A built-in backend: a shared object in the folder that the library searches, or a part of the library.
function(nopal_plugin name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  if(NOPAL_LINK_PLUGINS)
    add_library(nopal_${name} STATIC ${ARG_SOURCES})
    target_compile_definitions(nopal_${name} PRIVATE nopal_plugin_entry=npl_${name}_entry)
  else()
    add_library(nopal_${name} MODULE ${ARG_SOURCES})
    set_target_properties(nopal_${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nopal/backends)
    nopal_export_only(nopal_${name} nopal_plugin_entry)
    install(TARGETS nopal_${name} LIBRARY DESTINATION lib/nopal/backends)
  endif()
  target_link_libraries(nopal_${name} PRIVATE ${ARG_LINKS})
  target_compile_definitions(nopal_${name} PRIVATE NOPAL_VERSION="${PROJECT_VERSION}")
  set_property(GLOBAL APPEND PROPERTY NOPAL_PLUGINS ${name})
endfunction()

# Hidden visibility still lets the standard library's templates out; the linker has the last word.
function(nopal_export_only target pattern)
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-exported_symbol,_${pattern}" "LINKER:-dead_strip")
  else()
    set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.exports)
    file(CONFIGURE OUTPUT ${script} CONTENT "{ global: ${pattern}; local: *; };\n")
    target_link_options(${target} PRIVATE "LINKER:--version-script=${script}" "LINKER:--gc-sections")
  endif()
endfunction()
