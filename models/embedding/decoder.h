// Embedding models that are a language model without its head: Qwen3-Embedding, and EmbeddingGemma.
#pragma once

#include <memory>
#include <string>

#include "models/language/families/family.h"

namespace nopal::embedding {

bool is_decoder(const std::string& model_type);

// `config` is as config.json. The family's graph gives the final hidden state of every token.
std::unique_ptr<language::Family> read_decoder(Json config);

}  // namespace nopal::embedding
