nopal_test(api_test SOURCES api_test.cpp typed_test.cpp LINKS nopal nopal_convert)
target_compile_definitions(api_test PRIVATE SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")
add_dependencies(api_test nopal_reference)
nopal_test_driver(threads SOURCES threads.cpp LINKS nopal Threads::Threads)
