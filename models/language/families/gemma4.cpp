// Gemma 4's dense text models. Each layer gets an embedding of its own, and the last layers reuse earlier keys and
// values.
#include <array>
#include <cmath>
#include <cstdlib>

#include "models/language/families/configuration.h"
#include "models/language/families/gemma.h"
#include "models/language/families/rope.h"

namespace nopal::language {
namespace {

using kit::Tensor;

// Published files describe all the full layers at once. transformers saves what differs layer by layer.
void read_heads(const JsonFields& config, std::uint32_t layer, Attention& attention) {
  const auto read_from = [&](const JsonFields& fields, const char* width_key, const char* heads_key) {
    attention.head_width = fields.integer(width_key, 2, 1024, attention.head_width);
    if (attention.head_width % 2 != 0) fields.reject(width_key, "even");
    if (heads_key != nullptr) attention.kv_heads = fields.integer(heads_key, 1, attention.heads, attention.kv_heads);
  };
  if (const Json* by_layer = config.find("per_layer_config")) {
    for (const auto& [number, changes] : by_layer->items()) {
      if (std::strtoul(number.c_str(), nullptr, 10) != layer) continue;
      const JsonFields fields(changes, "the model's per_layer_config", ErrorKind::kUnsupported);
      fields.reject_unknown({"head_dim", "num_key_value_heads"});
      read_from(fields, "head_dim", "num_key_value_heads");
    }
  } else if (attention.window == 0) {
    read_from(config, "global_head_dim", attention.values_are_keys ? "num_global_key_value_heads" : nullptr);
  }
}

class Gemma4 : public Gemma {
 public:
  explicit Gemma4(const JsonFields& config)
      : Gemma(config),
        stateful_layers_(layers - config.integer("num_kv_shared_layers", 0, layers - 1, 0)),
        shared_hidden_width_(hidden_width_ * (config.boolean("use_double_wide_mlp", false) ? 2 : 1)),
        input_width_(config.integer("hidden_size_per_layer_input", 0, 4096, 0)),
        input_rows_(input_width_ > 0 ? config.integer("vocab_size_per_layer_input", vocabulary, 1 << 24) : 0) {
    require_one_of(config, "enable_moe_block", {false});
    has_assistant = true;
    attention_.back().window = 0;              // as transformers insists
    std::array<const Attention*, 2> stored{};  // by whether it slides
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      Attention& attention = attention_[layer];
      attention.scale = 1;
      attention.normalizes_values = true;
      attention.values_are_keys = attention.window == 0 && config.boolean("attention_k_eq_v", false);
      read_heads(config, layer, attention);
      read_layer_rope(config, attention);
      const Attention*& source = stored[attention.window > 0];
      if (layer < stateful_layers_) source = &attention;
      if (source == nullptr || source->head_width != attention.head_width) {
        config.reject("num_kv_shared_layers", "few enough to leave each of them an earlier layer of its kind");
      }
    }
  }

  Tensor build(cact::Builder& graph, Tensor ids, std::uint32_t cache_type) const override {
    Decoder decoder(*this, graph, ids, cache_type, stateful_layers_);
    const Tensor embedded = decoder.stream;
    decoder.stream = decoder.scale(embedded, std::sqrt(width));
    Tensor inputs = input_width_ > 0 ? layer_inputs(graph, decoder, ids, embedded) : nullptr;

    std::array<const npl_state*, 2> caches{};  // the latest, by whether it slides
    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      decoder.begin_layer(layer);
      const npl_state*& cache = caches[attention_[layer].window > 0];
      if (layer < stateful_layers_) cache = nullptr;
      add_blocks(decoder, attention_[layer], cache, layer < stateful_layers_ ? hidden_width_ : shared_hidden_width_);
      if (inputs != nullptr) {
        if (inputs->rows != decoder.stream->rows) inputs = graph.pick(inputs);
        const Tensor gate = decoder.linear(decoder.stream, "per_layer_input_gate", input_width_);
        const Tensor x = graph.activation(NPL_GELU_TANH, gate, graph.slice(inputs, layer * input_width_, input_width_));
        decoder.add(decoder.norm(decoder.linear(x, "per_layer_projection", width), "post_per_layer_input_norm"));
      }
      decoder.stream = graph.affine(decoder.stream, decoder.floats("layer_scalar", 1, width));
    }
    return decoder.head("norm", logit_cap_);
  }

  // Published files keep the key and value weights of the layers that never use them.
  Import import_of(std::string_view tensor) const override {
    if (tensor.ends_with(".layer_scalar")) return Import::kRepeated;
    for (std::uint32_t layer = stateful_layers_; layer < layers; ++layer) {
      const std::string prefix = fmt::format("model.layers.{}.self_attn.", layer);
      if (tensor.starts_with(prefix + "k_") || tensor.starts_with(prefix + "v_")) return Import::kUnused;
    }
    return Import::kAsItIs;
  }

  float activation_scale(std::string_view tensor) const override {
    if (tensor == "lm_head.weight" && logit_cap_ != 0) return 1 / logit_cap_;
    return tensor == "model.per_layer_model_projection.weight" ? 1 / std::sqrt(static_cast<float>(width)) : 1;
  }

 private:
  // Those of all the layers, side by side.
  Tensor layer_inputs(cact::Builder& graph, Decoder& decoder, Tensor ids, Tensor embedded) const {
    const std::uint32_t all = layers * input_width_;
    const Tensor looked_up = graph.embedding(ids, "model.embed_tokens_per_layer", input_rows_, all);
    const Tensor scaled = decoder.scale(looked_up, std::sqrt(input_width_));
    const Tensor projected = decoder.linear(embedded, "per_layer_model_projection", all);
    return decoder.scale(graph.add(scaled, decoder.norm_runs(projected, "per_layer_projection_norm", input_width_)),
                         std::sqrt(0.5F));
  }

  std::uint32_t stateful_layers_, shared_hidden_width_, input_width_, input_rows_;
};

constexpr std::string_view kGemma4Defaults = R"({
  "vocab_size": 262144, "max_position_embeddings": 131072, "tie_word_embeddings": true, "sliding_window": 512,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512,
  "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144,
  "rope_parameters": {"full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.25}}})";

}  // namespace

constinit const FamilyType kGemma4{"gemma4_text", make_family<Gemma4>, kGemma4Defaults, "gemma4"};

}  // namespace nopal::language
