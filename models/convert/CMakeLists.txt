nopal_library(nopal_convert
  SOURCES
    allocation.cpp backward.cpp cholesky.cpp codebook.cpp convert.cpp corpus.cpp gallery.cpp generation.cpp import.cpp
    matrix.cpp prompts.cpp quality.cpp quantize.cpp rotation.cpp rounded_model.cpp rounding.cpp segments.cpp
    sensitivity.cpp statistics.cpp tensor_import.cpp widths.cpp window.cpp
    encoder_conversion.cpp encoder_rounding.cpp encoders.cpp join.cpp
  LINKS
    nopal_embedding_recipe nopal_encoding nopal_language nopal_parakeet_recipe nopal_source nopal_tokenizer_compiler
    nopal_vision_recipe nopal_whisper_recipe)

# The plain loops in these files are written for the compiler to vectorise.
set_source_files_properties(backward.cpp cholesky.cpp matrix.cpp sensitivity.cpp statistics.cpp PROPERTIES
  COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
