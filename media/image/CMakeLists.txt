nopal_library(nopal_image SOURCES image.cpp metadata.cpp orientation.cpp pixels.cpp LINKS nopal_support)
# The plain loops that turn pixels are written for the compiler to vectorise.
target_compile_options(nopal_image PRIVATE $<$<CONFIG:Release>:-O3>)

if(NOPAL_WITH_DECODING)
  # Only their headers: the libraries are loaded at run time.
  find_path(JPEG_INCLUDE_DIR jpeglib.h REQUIRED)
  find_path(PNG_INCLUDE_DIR png.h REQUIRED)
  find_path(WEBP_INCLUDE_DIR webp/demux.h REQUIRED)
  find_path(GIF_INCLUDE_DIR gif_lib.h REQUIRED)
  target_include_directories(nopal_image SYSTEM PRIVATE
    ${JPEG_INCLUDE_DIR} ${PNG_INCLUDE_DIR} ${WEBP_INCLUDE_DIR} ${GIF_INCLUDE_DIR})
  target_sources(nopal_image PRIVATE gif.cpp jpeg.cpp png.cpp webp.cpp)
else()
  target_sources(nopal_image PRIVATE no_decoding.cpp stored_png.cpp)
endif()
