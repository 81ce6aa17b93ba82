// What a family of language models provides: a reading of its configuration, and its graph.
#pragma once

#include <memory>
#include <string>

#include "models/cact/builder.h"
#include "support/json_fwd.h"

namespace nopal::language {

// The component of a .cact file that holds a language model, and its two blobs.
constexpr const char* kComponent = "language";
constexpr const char* kTokenizerBlob = "language/tokenizer";
constexpr const char* kTemplateBlob = "language/chat_template";

class Family {
 public:
  virtual ~Family() = default;

  // From token ids to the logits of the wanted rows. `cache_type` is the type of its keys and values.
  virtual kit::Tensor build(cact::Builder& graph, kit::Tensor ids, std::uint32_t cache_type) const = 0;

  std::string name;
  std::uint32_t vocabulary = 0;
  std::uint32_t context = 0;
};

// `config` is as config.json. An unknown architecture, or an option that would be ignored, is refused by name.
std::unique_ptr<Family> read_family(const Json& config);

struct Network {
  Network(const Family& family, cact::TensorLookup lookup, std::uint32_t cache_type);

  cact::Builder graph;
  kit::Tensor logits;
};

}  // namespace nopal::language
