nopal_library(nopal_language
  SOURCES
    family.cpp llama.cpp model_file.cpp rope.cpp
    benchmark.cpp drafter.cpp model.cpp prompt.cpp score.cpp sequence.cpp session.cpp
  LINKS nopal_cact nopal_host nopal_template nopal_text)
