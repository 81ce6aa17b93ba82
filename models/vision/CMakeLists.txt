nopal_library(nopal_vision
  SOURCES
    family.cpp gemma4.cpp image_tokens.cpp lfm2_vl.cpp model.cpp networks.cpp prompt_images.cpp resize.cpp
    smolvlm.cpp tiling.cpp
  LINKS nopal_image nopal_language)
# Its plain loops are written for the compiler to vectorise.
set_source_files_properties(resize.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
