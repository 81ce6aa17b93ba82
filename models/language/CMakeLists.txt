nopal_library(nopal_language
  SOURCES
    benchmark.cpp model.cpp model_file.cpp score.cpp
    families/configuration.cpp families/decoder.cpp families/family.cpp families/rope.cpp
    families/gemma3.cpp families/gemma4.cpp families/kv_cache.cpp families/lfm2.cpp families/llama.cpp
    families/gemma4_assistant.cpp families/lfm3.cpp families/mistral.cpp families/phi3.cpp
    families/qwen.cpp families/qwen3_5.cpp families/qwen4.cpp families/smollm3.cpp
    generation/batcher.cpp generation/draft_model.cpp generation/drafter.cpp generation/prompt_lookup.cpp
    generation/prefix_cache.cpp generation/saved_sequence.cpp generation/sequence.cpp
    generation/assistant.cpp generation/session.cpp generation/step_buffers.cpp
  LINKS nopal_cact nopal_chat nopal_host)
