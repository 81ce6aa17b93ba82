add_library(nopal_plugin_api INTERFACE)
target_include_directories(nopal_plugin_api INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)

# C++ over the ABI's structs, for the host and the built-in backends alike. It needs only the standard library.
nopal_library(nopal_kit
  SOURCES kit/arena.cpp kit/graph.cpp kit/kv.cpp kit/ops.cpp kit/weights.cpp
  LINKS nopal_plugin_api)

add_subdirectory(conformance)
