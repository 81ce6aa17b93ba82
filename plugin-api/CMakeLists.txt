add_library(nopal_plugin_api INTERFACE)
target_include_directories(nopal_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
set_target_properties(nopal_plugin_api PROPERTIES EXPORT_NAME plugin_api)

# C++ over the ABI's structs, for the host and the built-in backends alike. It needs only the standard library.
nopal_library(nopal_kit
  SOURCES kit/arena.cpp kit/experts.cpp kit/graph.cpp kit/kv.cpp kit/ops.cpp kit/weights.cpp
  LINKS nopal_plugin_api)

add_subdirectory(conformance)

# What a vendor needs: the header, a CMake package with the ABI's version, and the examples. The package is under
# share/ and fits any architecture, so one installed tree serves cross-compilers too.
file(STRINGS include/nopal/plugin.h abi_defines REGEX "^#define NPL_ABI_M")
string(REGEX REPLACE ".*MAJOR ([0-9]+).*MINOR ([0-9]+)" "\\1.\\2" abi_version "${abi_defines}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/nopal/plugin.h)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(nopal-plugin-api-config-version.cmake
  VERSION ${abi_version} COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

set(package share/cmake/nopal-plugin-api)
install(TARGETS nopal_plugin_api EXPORT nopal-plugin-api INCLUDES DESTINATION include)
install(EXPORT nopal-plugin-api NAMESPACE nopal:: FILE nopal-plugin-api-config.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/nopal-plugin-api-config-version.cmake DESTINATION ${package})
install(FILES include/nopal/plugin.h DESTINATION include/nopal)
install(FILES example/CMakeLists.txt example/example.c DESTINATION share/nopal/example-plugin)
install(DIRECTORY accelerator-example DESTINATION share/nopal)
