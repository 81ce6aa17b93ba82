nopal_library(nopal_embedding
  SOURCES bert.cpp decoder.cpp head.cpp model.cpp reranker.cpp runner.cpp usage.cpp
  LINKS nopal_cact nopal_host nopal_language nopal_tokenizer)
