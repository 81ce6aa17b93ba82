add_subdirectory(parakeet)
add_subdirectory(pipeline)
add_subdirectory(whisper)

nopal_library(nopal_speech SOURCES model.cpp LINKS nopal_cact nopal_host)
