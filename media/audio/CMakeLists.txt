nopal_library(nopal_audio SOURCES mixer.cpp pcm.cpp samples.cpp sinc_resampler.cpp LINKS nopal_support)

if(NOT NOPAL_WITH_DECODING)
  target_sources(nopal_audio PRIVATE no_decoding.cpp no_microphone.cpp)
  return()
endif()

# Only their headers: the libraries are loaded at run time.
find_path(SNDFILE_INCLUDE_DIR sndfile.h REQUIRED)
find_path(MPG123_INCLUDE_DIR mpg123.h REQUIRED)
find_path(SOXR_INCLUDE_DIR soxr.h REQUIRED)
target_include_directories(nopal_audio SYSTEM PRIVATE ${MPG123_INCLUDE_DIR} ${SNDFILE_INCLUDE_DIR} ${SOXR_INCLUDE_DIR})
target_sources(nopal_audio PRIVATE ffmpeg.cpp input.cpp mp3.cpp reader.cpp resampler.cpp sound_file.cpp tracks.cpp wav.cpp)

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  find_path(ALSA_INCLUDE_DIR alsa/asoundlib.h REQUIRED)
  target_include_directories(nopal_audio SYSTEM PRIVATE ${ALSA_INCLUDE_DIR})
  target_sources(nopal_audio PRIVATE alsa.cpp)
  target_link_libraries(nopal_audio PUBLIC Threads::Threads)
else()
  target_sources(nopal_audio PRIVATE no_microphone.cpp)
endif()
