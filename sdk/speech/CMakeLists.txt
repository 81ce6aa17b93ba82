target_sources(nopal PRIVATE audio.cpp common.cpp stream.cpp transcribe.cpp)
target_link_libraries(nopal PRIVATE nopal_audio nopal_speech nopal_speech_pipeline)
