// The BERT family: BERT, DistilBERT, MPNet, and RoBERTa with its XLM and French kin. A model of decoder.h has
// the same Shape and Network.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "models/cact/builder.h"
#include "models/language/families/family.h"
#include "support/json_fwd.h"

namespace nopal::embedding {

constexpr const char* kComponent = "embedding";
// The same network as a cross-encoder, which reads two texts and gives one score.
constexpr const char* kRerankingComponent = "reranking";

// MPNet's biases of attention, for each head and each distance up to kFarthest either way.
constexpr const char* kRelativeBias = "encoder.relative_attention_bias";
constexpr std::uint32_t kFarthest = 128;

bool is_bert(const std::string& model_type);

struct Shape {
  // As config.json. An option that would be ignored is refused by name.
  explicit Shape(const Json& config);

  std::uint32_t layers = 0, width, hidden_width = 0, heads = 0, vocabulary;
  std::uint32_t positions;
  std::uint32_t first_position = 0;
  std::uint32_t token_types = 0;
  std::uint32_t activation = 0;
  float epsilon = 0;
  bool has_relative_bias = false;
  bool is_roberta = false;
  // If it is set, only the width, the vocabulary and the positions count besides.
  std::shared_ptr<const language::Family> decoder;
};

// From a text's tokens, all in one step, to a row for each. Every BERT family's tensors have BERT's names.
struct Network {
  Network(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type, const std::string& component);

  cact::Builder graph;
  kit::Tensor ids, positions;
  kit::Tensor types;  // 1 in the second text of a pair, if the model has two types; otherwise 0
  kit::Tensor rows;
};

}  // namespace nopal::embedding
