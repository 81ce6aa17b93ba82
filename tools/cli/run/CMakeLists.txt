target_sources(nopal_cli PRIVATE chat.cpp conversation.cpp request.cpp run.cpp)
