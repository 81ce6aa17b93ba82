add_subdirectory(recipes)
add_subdirectory(sources)

nopal_library(nopal_convert
  SOURCES
    convert.cpp encoder_conversion.cpp generation.cpp join.cpp preview.cpp
    calibrate/backward.cpp calibrate/built_in_text.cpp calibrate/checkpoints.cpp calibrate/corpus.cpp
    calibrate/delta_backward.cpp calibrate/experts.cpp
    calibrate/image_prompts.cpp calibrate/key_scales.cpp calibrate/prompts.cpp calibrate/ranges.cpp
    calibrate/segments.cpp calibrate/sensitivity.cpp calibrate/statistics.cpp calibrate/window.cpp
    linalg/cholesky.cpp linalg/matrix.cpp linalg/product.cpp linalg/rotation.cpp linalg/strip_product.cpp
    quantize/allocation.cpp quantize/codebook.cpp quantize/encoder_quantization.cpp quantize/quality.cpp
    quantize/quantize.cpp quantize/quantized_model.cpp quantize/rounding.cpp quantize/bit_widths.cpp
    quantize/low_rank_rounding.cpp quantize/quick.cpp
  LINKS nopal_recipes)

# The plain loops in these files are written for the compiler to vectorise.
set_source_files_properties(
  calibrate/backward.cpp calibrate/sensitivity.cpp calibrate/statistics.cpp linalg/cholesky.cpp linalg/matrix.cpp
  calibrate/key_scales.cpp linalg/product.cpp linalg/strip_product.cpp quantize/codebook.cpp quantize/low_rank_rounding.cpp quantize/quick.cpp
  PROPERTIES COMPILE_OPTIONS "-O3;-ffp-contract=fast;-fno-math-errno;-fno-trapping-math")
