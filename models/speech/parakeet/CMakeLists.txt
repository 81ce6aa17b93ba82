nopal_library(nopal_parakeet
  SOURCES cache_aware_stream.cpp decoder.cpp engine.cpp features.cpp graphs.cpp streaming.cpp parakeet.cpp shape.cpp
  LINKS nopal_speech_parts)
