nopal_library(nopal_convert
  SOURCES convert.cpp import.cpp
  LINKS nopal_language nopal_source nopal_tokenizer_compiler)
