nopal_library(nopal_source
  SOURCES source.cpp input.cpp derived.cpp encoding.cpp tensor_store.cpp
          folder_source.cpp weights.cpp safetensors.cpp pickle.cpp torch_file.cpp zip_directory.cpp model_card.cpp
          tokenizer_files.cpp vocabulary_files.cpp sentencepiece.cpp bpe_json.cpp derived_merges.cpp
          gguf_source.cpp gguf_file.cpp gguf_split.cpp gguf_family.cpp gguf_config.cpp gguf_tokenizer.cpp
          gguf_architectures.cpp gguf_options.cpp gguf_qwen35.cpp gguf_mmproj.cpp gguf_embedder.cpp
          lora_source.cpp lora_adapter.cpp lora_config.cpp module_pattern.cpp integer_matrix.cpp
  LINKS nopal_support PkgConfig::PCRE2)

# Their loops touch every weight, and GCC vectorises them only at this level.
set_source_files_properties(encoding.cpp lora_adapter.cpp PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
