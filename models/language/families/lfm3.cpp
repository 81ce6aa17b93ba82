// LFM3 adds to LFM2 a norm after each block, a gate for each attention head, and layers with a sliding window.
#include "models/language/families/configuration.h"
#include "models/language/families/lfm.h"
#include "models/language/families/rope.h"

namespace nopal::language {
namespace {

using kit::Tensor;

class Lfm3 : public Lfm {
 public:
  explicit Lfm3(const JsonFields& config)
      : Lfm(config, read_hidden_width(config)),
        convolves_(read_layer_types(
            config, "conv", [](std::uint32_t layer) { return layer % 2 == 1 || layer == 0; }, "sliding_attention")),
        norms_outputs_(config.boolean("use_sandwich_norm", true)) {
    const std::vector<bool> sliding = read_layer_types(
        config, "sliding_attention", [](std::uint32_t layer) { return layer % 4 == 0 && layer > 0; }, "conv");
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      Attention& attention = attention_.emplace_back(read_attention(config));
      attention.query_norm = "q_norm";
      attention.key_norm = "k_norm";
      attention.gates = config.boolean("use_attention_gate", true) ? attention.heads : 0;
      attention.window = sliding[layer] ? read_window(config) : 0;
      read_proportional_layer_rope(config, attention);
    }
  }

  Tensor build(cact::Builder& graph, Tensor ids, std::uint32_t cache_type) const override {
    Decoder decoder(*this, graph, ids, cache_type);
    const auto add = [&](Tensor x, const char* norm) { decoder.add(norms_outputs_ ? decoder.norm(x, norm) : x); };
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      decoder.begin_layer(layer);
      const Tensor x = decoder.norm("operator_norm");
      add(convolves_[layer] ? convolve(graph, decoder, x) : decoder.attend(x, attention_[layer]), "post_operator_norm");
      add(decoder.mlp(decoder.norm("ffn_norm"), mlp_), "post_ffn_norm");
    }
    return decoder.head("embedding_norm");
  }

 private:
  std::vector<Attention> attention_;  // by layer
  std::vector<bool> convolves_;       // likewise
  bool norms_outputs_;
};

constexpr std::string_view kLfm3Defaults = R"({
  "max_position_embeddings": 128000, "tie_word_embeddings": true, "conv_L_cache": 7, "head_dim": 128,
  "sliding_window": 256, "rope_parameters": {"full_attention": {"partial_rotary_factor": 0.5}}})";

}  // namespace

constinit const FamilyType kLfm3{"lfm3", make_family<Lfm3>, kLfm3Defaults};

}  // namespace nopal::language
