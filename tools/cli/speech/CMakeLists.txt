target_sources(nopal_cli PRIVATE transcribe.cpp)
