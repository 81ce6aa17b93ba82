add_executable(nopal_cli
  main.cpp android.cpp arguments.cpp input.cpp parser.cpp table.cpp
  # The commands
  benchmark.cpp check_plugin.cpp device.cpp files.cpp placement.cpp score.cpp store.cpp text.cpp)
add_subdirectory(retrieval)
add_subdirectory(routing)
add_subdirectory(run)
add_subdirectory(speech)
add_subdirectory(../common ${PROJECT_BINARY_DIR}/tools/common)
add_subdirectory(../server ${PROJECT_BINARY_DIR}/tools/server)
target_link_libraries(nopal_cli PRIVATE nopal nopal_encoding CLI11::CLI11 ${CMAKE_DL_LIBS})
add_dependencies(nopal_cli nopal-check-plugin nopal-probe)
# Nothing here is hot, and this level compiles much sooner.
target_compile_options(nopal_cli PRIVATE $<$<CONFIG:Release>:-Os>)

# The build tree has the layout of the installed one, so either can be moved.
set_target_properties(nopal_cli PROPERTIES
  OUTPUT_NAME nopal
  BUILD_WITH_INSTALL_RPATH ON
  INSTALL_RPATH "$<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>/../lib")

install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME nopal)
