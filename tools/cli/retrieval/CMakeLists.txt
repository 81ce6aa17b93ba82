target_sources(nopal_cli PRIVATE embed.cpp search.cpp)
target_link_libraries(nopal_cli PRIVATE nopal_encoding)
