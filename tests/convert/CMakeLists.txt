nopal_test(convert_test SOURCES algebra_test.cpp rounding_test.cpp LINKS nopal_convert)
target_compile_definitions(convert_test PRIVATE PLUGIN_FOLDER="${PROJECT_BINARY_DIR}/lib/nopal/backends")
add_dependencies(convert_test nopal_reference)

nopal_test_driver(choices_driver SOURCES choices_driver.cpp LINKS nopal_language)
