target_sources(nopal_cli PRIVATE embed.cpp search.cpp)
