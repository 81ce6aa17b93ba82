nopal_library(nopal_text
  SOURCES
    added_tokens.cpp character_map.cpp normalizer.cpp pattern.cpp tokenizer.cpp tokenizer_image.cpp word_splitter.cpp
    byte_pair_encoder.cpp unigram_encoder.cpp word_piece_encoder.cpp
    logit_passes.cpp sampler.cpp
    text_stream.cpp unicode.cpp utf8.cpp
  LINKS nopal_support PkgConfig::PCRE2 PkgConfig::UTF8PROC)
# Fused multiply-adds round differently, and a seed must give the same tokens on every CPU.
set_source_files_properties(logit_passes.cpp sampler.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

if(NOPAL_WITH_CONVERSION)
  nopal_library(nopal_tokenizer_compiler
    SOURCES
      pattern_dialect.cpp tokenizer_compiler.cpp tokenizer_normalizers.cpp tokenizer_pipeline.cpp tokenizer_stage.cpp
      tokenizer_vocabulary.cpp tokenizer_writer.cpp
    LINKS nopal_text)
endif()
