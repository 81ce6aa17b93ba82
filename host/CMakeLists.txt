nopal_library(nopal_host
  SOURCES
    backend.cpp cache.cpp configuration.cpp cores.cpp crash_watch.cpp cross_check.cpp discovery.cpp dispatcher.cpp
    estimate.cpp executor.cpp fingerprint.cpp layers.cpp loader.cpp measure.cpp offers.cpp placement.cpp planner.cpp
    probe.cpp program.cpp reasons.cpp runtime.cpp schedule.cpp setting.cpp spelling.cpp state.cpp thread_team.cpp
    toml.cpp trace.cpp trial.cpp
  LINKS nopal_kit nopal_support Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(nopal_host PRIVATE nopal_encoding)
target_compile_definitions(nopal_host PRIVATE BOOST_DLL_USE_STD_FS)
target_include_directories(nopal_host SYSTEM PRIVATE ${TOMLPLUSPLUS_INCLUDE_DIR})
set_source_files_properties(toml.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)

add_executable(nopal-probe probe_main.cpp)
target_link_libraries(nopal-probe PRIVATE nopal_host)
set_target_properties(nopal-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nopal)
install(TARGETS nopal-probe RUNTIME DESTINATION lib/nopal)
