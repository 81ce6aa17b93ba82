nopal_test(support_test SOURCES support_test.cpp LINKS nopal_support)
