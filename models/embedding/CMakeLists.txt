nopal_library(nopal_embedding
  SOURCES bert.cpp model.cpp runner.cpp usage.cpp
  LINKS nopal_cact nopal_host nopal_text)

if(NOPAL_WITH_CONVERSION)
  nopal_library(nopal_embedding_recipe
    SOURCES recipe.cpp sample.cpp sentence_transformers.cpp
    LINKS nopal_embedding nopal_encoding nopal_source nopal_tokenizer_compiler)
endif()
