target_sources(nopal_engine PRIVATE embed.cpp embed_media.cpp followed_index.cpp index.cpp rag.cpp rerank.cpp)
target_link_libraries(nopal_engine PUBLIC nopal_embedding nopal_retrieval)
