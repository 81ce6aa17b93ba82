// Qwen2 and 2.5 are Llama with biases on the queries, keys and values. Qwen3 norms its queries and keys instead, and
// may have a mixture of experts.
#include <algorithm>

#include "models/language/families/configuration.h"
#include "models/language/families/llama.h"

namespace nopal::language {
namespace {

class Qwen : public Llama {
 protected:
  explicit Qwen(const JsonFields& config) : Llama(config) {
    const bool slides = config.boolean("use_sliding_window", false) && config.find("sliding_window") != nullptr;
    const std::vector<bool> sliding = read_layer_types(config, "sliding_attention", [&](std::uint32_t layer) {
      return slides && layer >= config.integer("max_window_layers", 0, INT32_MAX, 28);
    });
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      if (sliding[layer]) attention_[layer].window = read_window(config);
    }
  }
};

struct Qwen2 : Qwen {
  explicit Qwen2(const JsonFields& config) : Qwen(config) {
    for (Attention& attention : attention_) {
      attention.input_bias = true;
      attention.output_bias = false;
    }
  }
};

struct Qwen3 : Qwen {
  explicit Qwen3(const JsonFields& config) : Qwen(config) {
    for (Attention& attention : attention_) {
      attention.query_norm = "q_norm";
      attention.key_norm = "k_norm";
    }
  }
};

class Qwen3Moe : public Qwen3 {
 public:
  explicit Qwen3Moe(const JsonFields& config) : Qwen3(config), experts_(read_experts(config, "mlp")) {
    const bool slides = config.boolean("use_sliding_window", false) && config.find("sliding_window") != nullptr;
    const Json* dense = config.find("mlp_only_layers");
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      attention_[layer].window = slides ? read_window(config) : 0;  // it has no max_window_layers
      is_sparse_.push_back((layer + 1) % config.integer("decoder_sparse_step", 1, 1024, 1) == 0 &&
                           (dense == nullptr || std::count(dense->begin(), dense->end(), Json(layer)) == 0));
    }
  }

 private:
  kit::Tensor feed_forward(Decoder& decoder, kit::Tensor x, std::uint32_t layer) const override {
    return is_sparse_[layer] ? decoder.mixture(x, experts_) : Qwen3::feed_forward(decoder, x, layer);
  }

  Experts experts_;
  std::vector<bool> is_sparse_;  // by layer
};

}  // namespace

constinit const FamilyType kQwen2{"qwen2", make_family<Qwen2>, R"({"sliding_window": 4096})"};
constinit const FamilyType kQwen3{"qwen3", make_family<Qwen3>, R"({"sliding_window": 4096, "head_dim": 128})"};
constinit const FamilyType kQwen3Moe{"qwen3_moe", make_family<Qwen3Moe>, R"({"sliding_window": 4096})"};

}  // namespace nopal::language
