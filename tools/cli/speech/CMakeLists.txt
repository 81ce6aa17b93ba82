target_sources(nopal_cli PRIVATE formats.cpp live.cpp question.cpp summary.cpp transcribe.cpp)
