add_library(counted_new OBJECT allocations.cpp)
target_link_libraries(counted_new PRIVATE nopal_support)

nopal_test(support_test SOURCES support_test.cpp LINKS nopal_support)
