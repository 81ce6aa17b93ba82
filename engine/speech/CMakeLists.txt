target_sources(nopal_engine PRIVATE
  captions.cpp channel_speakers.cpp cues.cpp handoff.cpp notes.cpp subtitles.cpp transcript.cpp transcription.cpp
  voice_speakers.cpp)
target_link_libraries(nopal_engine PUBLIC nopal_audio nopal_speech nopal_speech_pipeline)
