# Only the standard library and POSIX, so that it cross-compiles for any device with nothing but a compiler.
nopal_library(nopal_conformance
  SOURCES
    attention_cases.cpp backend.cpp comparison.cpp contract_cases.cpp cpu_cases.cpp decoder.cpp device_cases.cpp
    encoder.cpp execution.cpp guarded_buffer.cpp heap.cpp isolation.cpp matrix_cases.cpp model.cpp pipeline.cpp
    row_cases.cpp schedule.cpp span_cases.cpp state.cpp structs.cpp suite.cpp team.cpp trace.cpp
  LINKS nopal_kit Threads::Threads ${CMAKE_DL_LIBS})

# These only list cases, and would take longer to optimise than to run.
set_source_files_properties(
  attention_cases.cpp contract_cases.cpp cpu_cases.cpp decoder.cpp device_cases.cpp encoder.cpp main.cpp
  matrix_cases.cpp row_cases.cpp span_cases.cpp suite.cpp
  PROPERTIES COMPILE_OPTIONS -O0)

add_executable(nopal-check-plugin main.cpp)
target_link_libraries(nopal-check-plugin PRIVATE nopal_conformance)
set_target_properties(nopal-check-plugin PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/nopal)
install(TARGETS nopal-check-plugin RUNTIME DESTINATION lib/nopal)
