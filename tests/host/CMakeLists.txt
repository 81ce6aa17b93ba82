set(plugin_folder ${PROJECT_BINARY_DIR}/tests/plugins)

function(test_plugin name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINKS" ${ARGN})
  add_library(test_${name} MODULE ${ARG_SOURCES})
  target_compile_options(test_${name} PRIVATE -O0)
  target_link_libraries(test_${name} PRIVATE ${ARG_LINKS})
  set_target_properties(test_${name} PROPERTIES PREFIX "" OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${plugin_folder})
  add_dependencies(host_test_plugins test_${name})
endfunction()

add_custom_target(host_test_plugins)
add_dependencies(host_test_plugins nopal_reference nopal-probe)

# The reference backend under another entry point, as an app that links its plugins in would build it.
add_library(linked_reference OBJECT ../../backends/reference/ops.cpp ../../backends/reference/plugin.cpp)
target_compile_definitions(linked_reference PRIVATE nopal_plugin_entry=linked_reference_entry NOPAL_VERSION="linked")
target_link_libraries(linked_reference PUBLIC nopal_kit)

test_plugin(puppet SOURCES plugins/puppet.cpp LINKS linked_reference Threads::Threads ${CMAKE_DL_LIBS})
nopal_export_only(test_puppet nopal_plugin_entry)

# plugins/abi-* are the headers as they were released. They must never change.
test_plugin(oldest SOURCES plugins/adder.c)
target_include_directories(test_oldest PRIVATE plugins/abi-1.0)
test_plugin(second SOURCES plugins/adder.c)
target_include_directories(test_second PRIVATE plugins/abi-1.1)
target_compile_definitions(test_second PRIVATE PLUGIN_NAME="second")
test_plugin(newer SOURCES plugins/adder.c LINKS nopal_plugin_api)
target_compile_definitions(test_newer PRIVATE FROM_A_LATER_ABI)

test_plugin(no_entry SOURCES plugins/no_entry.c)
# Its dependency is built in a folder that the loader does not search.
add_library(absent_driver SHARED plugins/no_entry.c)
set_target_properties(absent_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
test_plugin(needy SOURCES plugins/needy.c LINKS absent_driver nopal_plugin_api)
set_target_properties(test_needy PROPERTIES SKIP_BUILD_RPATH ON)

nopal_test(host_test
  SOURCES
    abi_test.cpp cache_test.cpp configuration_test.cpp device_test.cpp discovery_test.cpp execution_test.cpp
    placement_test.cpp planner_test.cpp quarantine_test.cpp recovery_test.cpp rig.cpp state_test.cpp threads_test.cpp
  LINKS nopal_host counted_new linked_reference)
# Parsing GoogleTest takes longer than all the tests in a file.
set_target_properties(host_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0 BUILD_RPATH ${plugin_folder})
target_compile_definitions(host_test PRIVATE BUILD_FOLDER="${PROJECT_BINARY_DIR}")
add_dependencies(host_test host_test_plugins)
