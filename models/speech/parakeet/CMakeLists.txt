nopal_library(nopal_parakeet
  SOURCES decoder.cpp engine.cpp features.cpp graphs.cpp listener.cpp parakeet.cpp shape.cpp
  LINKS nopal_speech_parts)

if(NOPAL_WITH_CONVERSION)
  nopal_library(nopal_parakeet_recipe SOURCES arrangement.cpp recipe.cpp LINKS nopal_parakeet nopal_speech_exercise)
  # The tables of positions are a plain loop, written for the compiler to vectorise.
  set_source_files_properties(arrangement.cpp PROPERTIES COMPILE_OPTIONS -O3)
endif()
