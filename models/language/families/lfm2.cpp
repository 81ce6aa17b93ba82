// Liquid's LFM2 and LFM2.5, dense or with a mixture of experts after the first layers.
#include <algorithm>

#include "models/language/families/configuration.h"
#include "models/language/families/lfm.h"
#include "models/language/families/rope.h"

namespace nopal::language {

using kit::Tensor;

Lfm::Lfm(const JsonFields& config, std::uint32_t hidden_width)
    : mlp_{.width = hidden_width, .modules = {"feed_forward.w1", "feed_forward.w3", "feed_forward.w2"}},
      taps_(config.integer("conv_L_cache", 2, 64, 3)),
      conv_bias_(config.boolean("conv_bias", false)) {
  read_common(config, *this);
  epsilon = config.number("norm_eps", 0, 1, 1e-5);
  tied = config.boolean("tie_embedding", tied);
  for (const char* key : {"block_use_swiglu", "use_pos_enc"}) require_one_of(config, key, {true});
}

Import Lfm::import_of(std::string_view tensor) const {
  return tensor.ends_with(".conv.conv.weight") ? Import::kTransposed : Import::kAsItIs;
}

Tensor Lfm::convolve(cact::Builder& graph, Decoder& decoder, Tensor x) const {
  const Tensor all = decoder.linear(x, "conv.in_proj", 3 * width, conv_bias_);
  const Tensor input_gate = graph.slice(all, 0, width);
  x = graph.activation(NPL_IDENTITY, input_gate, graph.slice(all, 2 * width, width));
  x = graph.causal_conv(x, decoder.floats("conv.conv.weight", taps_, width), true);
  if (conv_bias_) x = graph.affine(x, decoder.filled(width, 1), &decoder.floats("conv.conv.bias", 1, width));
  x = decoder.after_storing(graph.activation(NPL_IDENTITY, graph.slice(all, width, width), x));
  return decoder.linear(x, "conv.out_proj", width, conv_bias_);
}

namespace {

std::uint32_t read_mlp_width(const JsonFields& config) {
  const std::uint32_t nominal =
      read_hidden_width(config, config.find("block_ff_dim") != nullptr ? "block_ff_dim" : "intermediate_size");
  if (!config.boolean("block_auto_adjust_ff_dim", true)) return nominal;
  const std::uint32_t gated = 2 * nominal / 3;
  if (config.find("block_ffn_dim_multiplier") == nullptr) return gated;
  const auto scaled = static_cast<std::uint32_t>(config.number("block_ffn_dim_multiplier", 0, 64) * gated);
  const std::uint32_t multiple = config.integer("block_multiple_of", 1, 1 << 16, 256);
  return (scaled + multiple - 1) / multiple * multiple;
}

class Lfm2 : public Lfm {
 public:
  explicit Lfm2(const JsonFields& config) : Lfm2(config, read_mlp_width(config)) {}

  Tensor build(cact::Builder& graph, Tensor ids, std::uint32_t cache_type) const override {
    Decoder decoder(*this, graph, ids, cache_type);
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      decoder.begin_layer(layer);
      Tensor x = decoder.norm("operator_norm");
      decoder.add(convolves_[layer] ? convolve(graph, decoder, x) : decoder.attend(x, attention_));
      x = decoder.norm("ffn_norm");
      decoder.add(layer < dense_layers_ ? decoder.mlp(x, mlp_) : decoder.mixture(x, experts_));
    }
    return decoder.head("embedding_norm");
  }

 protected:
  Lfm2(const JsonFields& config, std::uint32_t hidden_width)
      : Lfm(config, hidden_width), dense_layers_(layers), attention_(read_attention(config)) {
    read_rope(config, attention_);
    attention_.query_norm = "q_layernorm";
    attention_.key_norm = "k_layernorm";
    attention_.output = "out_proj";
    const Json* attending = config.find("full_attn_idxs");
    convolves_ = read_layer_types(config, "conv", [&](std::uint32_t layer) {
      return attending != nullptr && std::count(attending->begin(), attending->end(), Json(layer)) == 0;
    });
  }

  std::uint32_t dense_layers_;
  Experts experts_;

 private:
  Attention attention_;
  std::vector<bool> convolves_;  // by layer
};

struct Lfm2Moe : Lfm2 {
  explicit Lfm2Moe(const JsonFields& config) : Lfm2(config, read_hidden_width(config)) {
    dense_layers_ = config.integer("num_dense_layers", 0, 1024, 2);
    experts_ = read_experts(config, "feed_forward");
    experts_.route.sigmoid = 1;
    experts_.route.epsilon = 1e-6F;
    experts_.has_bias = config.boolean("use_expert_bias", true);
    experts_.scale = config.number("routed_scaling_factor", 0, 1e3, 1);
  }
};

constexpr std::string_view kLfm2Defaults = R"({
  "max_position_embeddings": 128000, "tie_word_embeddings": true, "rope_theta": 1e6, "block_ffn_dim_multiplier": 1})";
constexpr std::string_view kLfm2MoeDefaults = R"({
  "max_position_embeddings": 128000, "tie_word_embeddings": true, "rope_theta": 1e6, "norm_topk_prob": true})";

}  // namespace

constinit const FamilyType kLfm2{"lfm2", make_family<Lfm2>, kLfm2Defaults};
constinit const FamilyType kLfm2Moe{"lfm2_moe", make_family<Lfm2Moe>, kLfm2MoeDefaults};

}  // namespace nopal::language
