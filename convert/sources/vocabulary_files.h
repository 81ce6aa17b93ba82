// The files in which tokenizers were saved before there was a tokenizer.json. Each function writes the one that
// transformers would.
#pragma once

#include <span>
#include <string>

#include "support/file.h"

namespace nopal {
class JsonFields;
}

namespace nopal::source {

struct VocabularySettings {
  const JsonFields& options;  // tokenizer_config.json
  const JsonFields& special_tokens;
  std::string kind;  // the tokenizer's class or else the model's type, in lower case
};

// tokenizer.model
std::string convert_sentencepiece(const Path& folder, const VocabularySettings& settings);
// vocab.json and merges.txt
std::string convert_vocab_and_merges(const Path& folder, const VocabularySettings& settings);
// vocab.txt
std::string convert_word_pieces(const Path& folder, const VocabularySettings& settings);
// The same from its lines. `what` is for errors.
std::string word_pieces_json(std::span<const std::string_view> tokens, const std::string& what,
                             const VocabularySettings& settings);

}  // namespace nopal::source
