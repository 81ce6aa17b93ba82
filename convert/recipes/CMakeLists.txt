nopal_library(nopal_recipes
  SOURCES
    encoder_recipe.cpp grouped_import.cpp integer_import.cpp language.cpp language_arrangement.cpp
    gemma4_assistant.cpp tensor_import.cpp tokenizer_import.cpp
    embedding.cpp embedding_sample.cpp sentence_transformers.cpp
    parakeet.cpp parakeet_arrangement.cpp speaker_encoder.cpp speech_sample.cpp whisper.cpp
    gemma4_arrangement.cpp gemma4_audio.cpp vision.cpp vision_sample.cpp
  LINKS
    nopal_audio nopal_embedding nopal_encoding nopal_gemma4_audio nopal_language nopal_source nopal_speech
    nopal_tokenizer_compiler nopal_vision)
# The tables of positions and the check of values are plain loops, written for the compiler to vectorise.
set_source_files_properties(parakeet_arrangement.cpp tensor_import.cpp PROPERTIES COMPILE_OPTIONS -O3)
