target_sources(nopal PRIVATE embed.cpp index.cpp index_api.cpp rag.cpp)
target_link_libraries(nopal PRIVATE nopal_embedding nopal_retrieval)
