nopal_library(nopal_host
  SOURCES
    runtime.cpp
    config/configuration.cpp
    execution/cores.cpp execution/dispatcher.cpp execution/executor.cpp execution/program.cpp execution/schedule.cpp
    execution/memory.cpp execution/state.cpp execution/thread_team.cpp execution/trace.cpp
    placement/estimate.cpp placement/layers.cpp placement/measure.cpp placement/measurements.cpp placement/offers.cpp
    placement/phases.cpp placement/placement.cpp placement/planner.cpp placement/reasons.cpp placement/trial.cpp
    plugins/artifact.cpp plugins/backend.cpp plugins/cache.cpp plugins/callbacks.cpp plugins/discovery.cpp
    plugins/fingerprint.cpp plugins/identity.cpp plugins/loader.cpp
    safety/call_thread.cpp safety/crash_watch.cpp safety/cross_check.cpp safety/health.cpp safety/probe.cpp
    safety/run_copy.cpp safety/span_copy.cpp
  LINKS nopal_kit nopal_support Boost::headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(nopal_host PRIVATE nopal_toml)
target_compile_definitions(nopal_host PRIVATE BOOST_DLL_USE_STD_FS)

add_executable(nopal-probe safety/probe_main.cpp)
target_link_libraries(nopal-probe PRIVATE nopal_host)
set_target_properties(nopal-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nopal)
install(TARGETS nopal-probe RUNTIME DESTINATION lib/nopal)
