target_sources(nopal_cli PRIVATE question.cpp transcribe.cpp)
