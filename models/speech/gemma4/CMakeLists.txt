nopal_library(nopal_gemma4_audio SOURCES encoder.cpp graphs.cpp LINKS nopal_speech_parts)
