target_sources(nopal PRIVATE policy.cpp speech.cpp)
target_link_libraries(nopal PRIVATE nopal_router)
