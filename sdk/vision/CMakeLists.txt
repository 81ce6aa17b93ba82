target_sources(nopal PRIVATE parts.cpp)
target_link_libraries(nopal PRIVATE nopal_vision)
