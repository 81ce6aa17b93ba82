target_sources(nopal PRIVATE local.cpp)
