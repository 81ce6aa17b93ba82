#include "models/language/families/qwen3_5.h"

#include "models/language/families/configuration.h"
#include "models/language/families/rope.h"

namespace nopal::language {

using kit::Tensor;

DeltaQwen::DeltaQwen(const JsonFields& config, std::string_view attention_type)
    : mlp_{read_hidden_width(config)},
      attention_(read_attention(config)),
      taps_(config.integer("linear_conv_kernel_dim", 2, 64, 4)) {
  read_common(config, *this);
  require_one_of(config, "hidden_act", {"silu"});
  require_one_of(config, "attn_output_gate", {true});
  attention_.query_norm = "q_norm";
  attention_.key_norm = "k_norm";
  attention_.gates = attention_.heads * attention_.head_width;
  // Text has the same position on all three axes of the multimodal RoPE, which makes it the plain one.
  head_layout = read_partial_rope(config, attention_);
  delta_.heads = config.integer("linear_num_value_heads", 1, 1024, 32);
  delta_.key_heads = config.integer("linear_num_key_heads", 1, 1024, 16);
  delta_.key_width = config.integer("linear_key_head_dim", 1, 1024, 128);
  delta_.value_width = config.integer("linear_value_head_dim", 1, 1024, 128);
  if (delta_.heads % delta_.key_heads != 0)
    config.reject("linear_num_key_heads", "a divisor of linear_num_value_heads");
  if (delta_.value_width % NPL_PANEL_ROWS != 0) config.reject("linear_value_head_dim", "a multiple of 16");
  const auto by_interval = [&](std::uint32_t layer) {
    return (layer + 1) % config.integer("full_attention_interval", 1, 1024, 4) != 0;
  };
  is_linear_ = read_layer_types(config, "linear_attention", by_interval, attention_type);
}

Import DeltaQwen::import_of(std::string_view tensor) const {
  if (tensor.ends_with(".conv1d.weight")) return Import::kTransposed;
  return tensor.ends_with("norm.weight") && !tensor.ends_with(".linear_attn.norm.weight") ? Import::kPlusOne
                                                                                          : Import::kAsItIs;
}

Tensor DeltaQwen::mix_tokens(cact::Builder& graph, Decoder& decoder, Tensor x, std::uint32_t layer) const {
  if (!is_linear_[layer]) return decoder.attend(x, attention_);
  const std::uint32_t heads = delta_.heads, values = heads * delta_.value_width;
  const std::uint32_t all = 2 * delta_.key_heads * delta_.key_width + values;
  Tensor mixed = decoder.linear(x, "linear_attn.in_proj_qkv", all);
  const Tensor gate = decoder.linear(x, "linear_attn.in_proj_z", values);
  const Tensor b = decoder.linear(x, "linear_attn.in_proj_b", heads);
  const Tensor a = decoder.linear(x, "linear_attn.in_proj_a", heads);
  mixed = graph.activation(NPL_SILU,
                           graph.causal_conv(mixed, decoder.floats("linear_attn.conv1d.weight", taps_, all), true));
  x = graph.delta_rule(mixed, graph.concat(b, a), decoder.floats("linear_attn.A_log", 1, heads),
                       decoder.floats("linear_attn.dt_bias", 1, heads), delta_);
  x = graph.activation(output_gate_, gate, decoder.norm_runs(x, "linear_attn.norm", delta_.value_width));
  return decoder.linear(decoder.after_storing(x), "linear_attn.out_proj", width);
}

namespace {

struct Qwen35 : DeltaQwen {
  explicit Qwen35(const JsonFields& config) : DeltaQwen(config, "full_attention") {}

  Tensor build(cact::Builder& graph, Tensor ids, std::uint32_t cache_type) const override {
    Decoder decoder(*this, graph, ids, cache_type);
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      decoder.begin_layer(layer);
      decoder.add(mix_tokens(graph, decoder, decoder.norm("input_layernorm"), layer));
      decoder.add(decoder.mlp(decoder.norm("post_attention_layernorm"), mlp_));
    }
    return decoder.head("norm");
  }
};

}  // namespace

constinit const FamilyType kQwen35{"qwen3_5_text", make_family<Qwen35>,
                                   R"({"head_dim": 256, "partial_rotary_factor": 0.25})", "qwen3_5"};

}  // namespace nopal::language
