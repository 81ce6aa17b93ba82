nopal_library(nopal_language
  SOURCES family.cpp llama.cpp model_file.cpp rope.cpp
  LINKS nopal_cact nopal_host nopal_template nopal_text)
