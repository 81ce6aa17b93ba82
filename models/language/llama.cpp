// The Llama family, SmolLM2 among it.
#include "models/language/llama.h"

#include <cmath>

#include "models/language/rope.h"
#include "support/json.h"

namespace nopal::language {
namespace {

using kit::Tensor;

class Llama : public Family {
 public:
  explicit Llama(const JsonFields& config)
      : layers_(config.integer("num_hidden_layers", 1, 1024)),
        width_(config.integer("hidden_size", 1, 1 << 16)),
        hidden_width_(config.integer("intermediate_size", 1, 1 << 18)),
        heads_(config.integer("num_attention_heads", 1, 1024)),
        kv_heads_(config.integer("num_key_value_heads", 1, heads_, heads_)),
        head_width_(config.integer("head_dim", 2, 1024, width_ / heads_)),
        epsilon_(config.number("rms_norm_eps", 0, 1, 1e-6)),
        attention_bias_(config.boolean("attention_bias", false)),
        mlp_bias_(config.boolean("mlp_bias", false)),
        tied_(config.boolean("tie_word_embeddings", false)),
        frequencies_(rope_frequencies(config, head_width_)) {
    if (const std::string activation = config.string("hidden_act", "silu"); activation != "silu") {
      fail(ErrorKind::kUnsupported, "hidden_act \"{:.80}\" is not supported in a Llama model", activation);
    }
    if (frequencies_.empty()) config.reject("hidden_size", "at least 2 for each head");
  }

  Tensor build(cact::Builder& graph, Tensor ids, std::uint32_t cache_type) const override {
    const npl_weight& frequencies = graph.constant("rope frequencies", frequencies_);
    graph.begin_layer("embedding");
    Tensor x = graph.embedding(ids, "model.embed_tokens", vocabulary, width_);

    for (std::uint32_t layer = 0; layer < layers_; ++layer) {
      graph.begin_layer(std::to_string(layer));
      const std::string prefix = fmt::format("model.layers.{}.", layer);
      const npl_state* cache = graph.state(
          NPL_STATE_APPENDED, head_width_ % 4 == 0 ? cache_type : std::uint32_t{NPL_F16}, kv_heads_, head_width_);

      Tensor h = graph.norm(x, prefix + "input_layernorm", epsilon_);
      Tensor q = graph.linear(h, prefix + "self_attn.q_proj", heads_ * head_width_, attention_bias_);
      const Tensor k = graph.linear(h, prefix + "self_attn.k_proj", kv_heads_ * head_width_, attention_bias_);
      const Tensor v = graph.linear(h, prefix + "self_attn.v_proj", kv_heads_ * head_width_, attention_bias_);
      q = graph.rope(q, frequencies);
      graph.store_kv(graph.rope(k, frequencies), v, cache);
      if (layer + 1 == layers_) {  // from here on, nothing needs the other rows
        q = graph.pick(q);
        x = graph.pick(x);
      }
      h = graph.attention(q, cache, 1 / std::sqrt(static_cast<float>(head_width_)));
      x = graph.add(x, graph.linear(h, prefix + "self_attn.o_proj", width_, attention_bias_));

      h = graph.norm(x, prefix + "post_attention_layernorm", epsilon_);
      const Tensor gate = graph.linear(h, prefix + "mlp.gate_proj", hidden_width_, mlp_bias_);
      const Tensor up = graph.linear(h, prefix + "mlp.up_proj", hidden_width_, mlp_bias_);
      h = graph.activation(NPL_SILU, gate, up);
      x = graph.add(x, graph.linear(h, prefix + "mlp.down_proj", width_, mlp_bias_));
    }

    graph.begin_layer("head");
    return graph.linear(graph.norm(x, "model.norm", epsilon_), tied_ ? "model.embed_tokens" : "lm_head", vocabulary);
  }

 private:
  std::uint32_t layers_, width_, hidden_width_, heads_, kv_heads_, head_width_;
  float epsilon_;
  bool attention_bias_, mlp_bias_, tied_;
  std::vector<float> frequencies_;
};

}  // namespace

std::unique_ptr<Family> read_llama(const JsonFields& config) { return std::make_unique<Llama>(config); }

}  // namespace nopal::language
