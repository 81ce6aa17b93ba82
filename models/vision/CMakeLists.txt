nopal_library(nopal_image SOURCES image.cpp orientation.cpp resize.cpp LINKS nopal_host)
# The plain loops that resize are written for the compiler to vectorise.
target_compile_options(nopal_image PRIVATE $<$<CONFIG:Release>:-O3>)

if(NOPAL_WITH_DECODING)
  # Only their headers: the libraries are loaded at run time.
  find_path(JPEG_INCLUDE_DIR jpeglib.h REQUIRED)
  find_path(PNG_INCLUDE_DIR png.h REQUIRED)
  target_include_directories(nopal_image SYSTEM PRIVATE ${JPEG_INCLUDE_DIR} ${PNG_INCLUDE_DIR})
  target_sources(nopal_image PRIVATE jpeg.cpp png.cpp)
else()
  target_sources(nopal_image PRIVATE no_decoding.cpp)
endif()

nopal_library(nopal_vision
  SOURCES family.cpp illustrations.cpp image_tokens.cpp lfm2_vl.cpp model.cpp networks.cpp smolvlm.cpp tiling.cpp
  LINKS nopal_image nopal_language)

if(NOPAL_WITH_CONVERSION)
  nopal_library(nopal_vision_recipe SOURCES recipe.cpp sample.cpp LINKS nopal_source nopal_vision)
endif()
