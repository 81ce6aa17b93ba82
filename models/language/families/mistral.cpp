// Mistral is Llama with a sliding window. Ministral 3 also scales its queries by their position.
#include "models/language/families/configuration.h"
#include "models/language/families/llama.h"
#include "models/language/families/rope.h"

namespace nopal::language {
namespace {

struct Mistral : Llama {
  explicit Mistral(const JsonFields& config) : Llama(config) {
    const bool slides = config.find("sliding_window") != nullptr;
    const std::vector<bool> sliding =
        read_layer_types(config, "sliding_attention", [&](std::uint32_t) { return slides; });
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      if (sliding[layer]) attention_[layer].window = read_window(config);
    }
  }
};

struct Ministral3 : Mistral {
  explicit Ministral3(const JsonFields& config) : Mistral(config) {
    for (Attention& attention : attention_) read_position_factors(config, context, attention);
  }
};

constexpr std::string_view kMistralDefaults = R"({"sliding_window": 4096, "num_key_value_heads": 8})";
constexpr std::string_view kMinistral3Defaults = R"({
  "head_dim": 128, "num_key_value_heads": 8, "rms_norm_eps": 1e-5,
  "rope_parameters": {"rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "original_max_position_embeddings": 16384,
                      "mscale": 1, "mscale_all_dim": 1, "llama_4_scaling_beta": 0.1}})";

}  // namespace

constinit const FamilyType kMistral{"mistral", make_family<Mistral>, kMistralDefaults, "mistral3"};
constinit const FamilyType kMinistral3{"ministral3", make_family<Ministral3>, kMinistral3Defaults, "mistral3"};

}  // namespace nopal::language
