nopal_test(api_test SOURCES api_test.cpp LINKS nopal nopal_convert)
add_dependencies(api_test nopal_reference)
