# A benchmark, which is here because it uses the internal libraries.
nopal_test_driver(sampling_times SOURCES sampling_times.cpp LINKS nopal_router nopal_sampling)
