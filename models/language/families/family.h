// What a family of language models provides: a reading of its configuration, and its graph.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "models/cact/builder.h"
#include "support/json_fwd.h"

namespace nopal::language {

// The component of a .cact file that holds a language model, and its two blobs.
constexpr const char* kComponent = "language";
constexpr const char* kTokenizerBlob = "language/tokenizer";
constexpr const char* kTemplateBlob = "language/chat_template";
constexpr const char* kCalibrationBlob = "language/calibration";

// How a tensor of the source becomes the one that the graph reads.
enum class Import {
  kAsItIs,
  kPlusOne,
  kTransposed,
  kRepeated,  // one number, as a vector as wide as the model
  kUnused,
};

// How a source lays out the rows of its queries, keys and values, where conversion must rearrange them.
struct HeadLayout {
  std::uint32_t heads;
  std::uint32_t kv_heads;
  std::uint32_t head_width;
  std::uint32_t rotary_width;  // the first values of a head, which RoPE turns
  bool has_gates;              // each head's queries are followed by as many gates
};

class Family {
 public:
  virtual ~Family() = default;

  // From token ids to the logits of the wanted rows. `cache_type` is the type of its keys and values.
  virtual kit::Tensor build(cact::Builder& graph, kit::Tensor ids, std::uint32_t cache_type) const = 0;
  virtual Import import_of(std::string_view /*tensor*/) const { return Import::kAsItIs; }
  // The graph may apply a factor before a matrix that the source applies after it, or leave out two that cancel. This
  // is the ratio of that matrix's activations to the source's.
  virtual float activation_scale(std::string_view /*tensor*/) const { return 1; }
  // LongRoPE has other frequencies for a context beyond the default one.
  virtual const Family& for_context(std::uint32_t /*context*/) const { return *this; }
  virtual std::uint32_t default_context() const { return context; }

  std::string name;
  std::uint32_t vocabulary = 0;
  std::uint32_t context = 0;
  std::uint32_t layers = 0;
  std::uint32_t width = 0;
  float epsilon = 0;              // of its norms
  bool tied = false;              // the head is the embedding
  bool takes_insertions = false;  // set from the file, not from the configuration
  bool has_assistant = false;     // its publisher has a drafter that reads its final state
  // An embedding model sets these. Its graph ends before the head, with a row for every token.
  bool gives_hidden_states = false;
  bool is_causal = true;
  std::optional<HeadLayout> head_layout;
};

// The part of a config.json that describes the language model: all of it, unless the model also sees or hears.
Json text_config(const Json& config);

// `config` is as config.json. An unknown architecture, or an option that would be ignored, is refused by name.
std::unique_ptr<Family> read_family(const Json& config);

struct Network {
  Network(const Family& family, cact::TensorLookup lookup, std::uint32_t cache_type);

  cact::Builder graph;
  kit::Tensor logits;
};

}  // namespace nopal::language
