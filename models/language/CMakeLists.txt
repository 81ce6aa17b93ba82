nopal_library(nopal_language
  SOURCES
    configuration.cpp decoder.cpp family.cpp model_file.cpp rope.cpp
    gemma3.cpp gemma4.cpp lfm2.cpp llama.cpp qwen.cpp
    batcher.cpp model.cpp saved_sequence.cpp sequence.cpp step_buffers.cpp
    benchmark.cpp drafter.cpp parts.cpp prompt.cpp score.cpp session.cpp
  LINKS nopal_cact nopal_host nopal_template nopal_text)
