# What the families share. KissFFT's C++ form is only a header.
find_path(KISSFFT_INCLUDE_DIR kissfft/kissfft.hh REQUIRED)
nopal_library(nopal_speech_parts SOURCES lstm.cpp mel.cpp words.cpp LINKS nopal_cact nopal_host nopal_tokenizer)
target_include_directories(nopal_speech_parts SYSTEM PRIVATE ${KISSFFT_INCLUDE_DIR})
# Otherwise every complex product checks for infinities.
set_source_files_properties(mel.cpp PROPERTIES COMPILE_OPTIONS -ffast-math)

add_subdirectory(gemma4)
add_subdirectory(parakeet)
add_subdirectory(pipeline)
add_subdirectory(speakers)
add_subdirectory(whisper)

nopal_library(nopal_speech SOURCES model.cpp LINKS nopal_parakeet nopal_speakers nopal_whisper)
