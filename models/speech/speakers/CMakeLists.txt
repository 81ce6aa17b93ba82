nopal_library(nopal_speakers SOURCES clustering.cpp encoder.cpp LINKS nopal_speech_parts)
