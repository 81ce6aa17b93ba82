// What comes before the network and after it, as a .cact file records it.
#pragma once

#include <cstdint>
#include <string>

#include "models/embedding/bert.h"

namespace nopal {
class JsonFields;
}

namespace nopal::embedding {

enum class Pooling { kFirst, kLast, kMean, kMax };

struct Usage {
  Usage(const JsonFields& settings, const Shape& shape);

  // `prompt`, and then the text.
  std::string prompted(const std::string& prompt, const std::string& text) const;

  std::uint32_t most_tokens;  // the tokenizer's own among them
  bool lowers_case;
  Pooling pooling;
  bool normalizes;
  // Some models want a text to start with words that say what it is.
  std::string plain_prompt, query_prompt, passage_prompt;
  bool accepts_prompted_text;  // its card tells users to write the prompts themselves
};

}  // namespace nopal::embedding
