include(silero.cmake)
set(silero_halves ${CMAKE_CURRENT_BINARY_DIR}/silero.safetensors)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS shrink_silero.py)
execute_process(COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/shrink_silero.py ${silero_weights} ${silero_halves}.new
  COMMAND_ERROR_IS_FATAL ANY)
file(COPY_FILE ${silero_halves}.new ${silero_halves} ONLY_IF_DIFFERENT)

nopal_library(nopal_speech_pipeline
  SOURCES captioner.cpp checkpoint.cpp gate.cpp chunker.cpp chunk.cpp coverage.cpp silero.cpp silero_file.cpp spectrum.cpp
    transcriber.cpp voice_detector.cpp
  LINKS nopal_speech_parts)
target_include_directories(nopal_speech_pipeline SYSTEM PRIVATE ${KISSFFT_INCLUDE_DIR})
# Link-time optimisation would lose the symbols that its assembly defines.
set_source_files_properties(silero_file.cpp PROPERTIES COMPILE_OPTIONS -fno-lto
  COMPILE_DEFINITIONS NOPAL_SILERO_WEIGHTS="${silero_halves}" OBJECT_DEPENDS ${silero_halves})
# The samples are finite, so complex products need no checks.
set_source_files_properties(spectrum.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-fno-math-errno;$<$<CXX_COMPILER_ID:GNU>:-fcx-limited-range>")
if(CMAKE_BUILD_TYPE STREQUAL MinSizeRel)
  # A copy of the FFT for each depth would only be larger.
  set_property(SOURCE spectrum.cpp APPEND PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fno-ipa-cp-clone>)
endif()
install(FILES ${silero_license} DESTINATION share/doc/nopal RENAME LICENSE.silero-vad)
