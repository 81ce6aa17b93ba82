#include "models/language/families/decoder.h"

#include <fmt/core.h>

#include "models/language/families/kv_cache.h"

namespace nopal::language {

using kit::Tensor;

Decoder::Decoder(const Family& family, cact::Builder& graph, Tensor ids, std::uint32_t cache_type,
                 std::uint32_t stateful_layers)
    : family_(family), graph_(graph), cache_type_(cache_type), stateful_layers_(stateful_layers) {
  graph.begin_layer("embedding");
  stream = graph.embedding(ids, "model.embed_tokens", family.vocabulary, family.width);
  if (!family.takes_insertions) return;
  // Both inputs are 0 for text. For an inserted row the factors are -1, which cancels the embedding exactly.
  const Tensor factors = graph.input("cancelling factors", NPL_F32, family.width);
  stream = graph.add(stream, graph.activation(NPL_IDENTITY, factors, stream));
  stream = graph.add(stream, graph.input("inserted rows", NPL_F32, family.width));
}

void Decoder::begin_layer(std::uint32_t layer) {
  graph_.begin_layer(std::to_string(layer));
  layer_ = layer;
  prefix_ = fmt::format("model.layers.{}.", layer);
}

void Decoder::begin_head() {
  graph_.begin_layer("head");
  prefix_ = "model.";
}

Tensor Decoder::head(const std::string& norm_module, float cap) {
  begin_head();
  return logits(norm(norm_module), cap);
}

Tensor Decoder::logits(Tensor x, float cap) {
  if (family_.gives_hidden_states) return x;
  if (cap != 0) x = scale(x, 1 / cap);
  x = graph_.linear(x, family_.tied ? "model.embed_tokens" : "lm_head", family_.vocabulary);
  return cap != 0 ? scale(graph_.activation(NPL_TANH, x), cap) : x;
}

Tensor Decoder::norm(Tensor x, const std::string& module) { return graph_.norm(x, prefix_ + module, family_.epsilon); }

Tensor Decoder::linear(Tensor x, const std::string& module, std::uint32_t width, bool bias) {
  return graph_.linear(x, prefix_ + module, width, bias);
}

Tensor Decoder::scale(Tensor x, float factor) { return graph_.affine(x, filled(x->width, factor)); }

const npl_weight& Decoder::floats(const std::string& name, std::uint32_t rows, std::uint32_t columns) const {
  return graph_.floats(prefix_ + name, rows, columns);
}

const npl_weight& Decoder::filled(std::uint32_t length, float value) {
  return constant("factor", std::vector(length, value));
}

Tensor Decoder::attend(Tensor x, const Attention& attention, const npl_state*& cache) {
  const std::uint32_t head_width = attention.head_width, kv_width = attention.kv_heads * head_width;
  const npl_weight& frequencies = constant("rope frequencies", attention.frequencies);
  const auto turn = [&](Tensor heads, const std::string& norm_module) {
    return graph_.rope(norm_module.empty() ? heads : norm_runs(heads, "self_attn." + norm_module, head_width),
                       frequencies);
  };

  Tensor q = linear(x, "self_attn.q_proj", attention.heads * head_width, attention.input_bias);
  Tensor gates = attention.gates > 0 ? linear(x, "self_attn.gate_proj", attention.gates,
                                              attention.input_bias && attention.gates == q->width)
                                     : nullptr;
  if (cache != nullptr) {
    q = adjust_queries(turn(q, attention.query_norm), attention);
  } else {
    const std::uint32_t ring = family_.is_causal ? attention.window : 0;
    cache =
        graph_.state(ring > 0 ? NPL_STATE_RING : NPL_STATE_APPENDED,
                     head_width % 4 == 0 ? cache_type_ : std::uint32_t{NPL_F16}, attention.kv_heads, head_width, ring);
    const Tensor k = linear(x, "self_attn.k_proj", kv_width, attention.input_bias);
    Tensor v = attention.values_are_keys ? k : linear(x, "self_attn.v_proj", kv_width, attention.input_bias);
    if (attention.normalizes_values) v = graph_.rms_norm(v, filled(head_width, 1), family_.epsilon);
    q = adjust_queries(turn(q, attention.query_norm), attention);
    graph_.store_kv(scale_keys(turn(k, attention.key_norm), cache), v, cache);
    q = after_storing(q);
  }
  q = scale_queries(q, cache);
  Tensor y = family_.is_causal ? graph_.attention(q, cache, attention.scale) : attend_both_ways(q, attention, cache);
  if (gates != nullptr) {
    gates = remaining(gates);
    y = graph_.activation(NPL_SIGMOID, gates->width == y->width ? gates : graph_.repeat(gates, y->width / gates->width),
                          y);
  }
  return linear(y, "self_attn." + attention.output, family_.width, attention.output_bias);
}

// Half of a window lies on each side. The outermost bias stands for every position beyond it, and hides them.
Tensor Decoder::attend_both_ways(Tensor queries, const Attention& attention, const npl_state* cache) {
  if (attention.window == 0 || attention.window / 2 >= family_.context)
    return graph_.attention(queries, cache, attention.scale, false);
  if (window_biases_ == nullptr) {
    constexpr float kHidden = -3e4F;
    const std::uint32_t count = attention.window / 2 * 2 + 3, all = attention.heads * count;
    std::vector<float> biases(all);
    for (std::uint32_t first = 0; first < all; first += count) biases[first] = biases[first + count - 1] = kHidden;
    // No op makes a constant, so it is added to a value that is multiplied by zero.
    window_biases_ = graph_.affine(graph_.repeat(graph_.slice(stream, 0, 1), all), filled(all, 0),
                                   &constant("window biases", std::move(biases)));
  }
  return graph_.relative_attention(queries, window_biases_, cache, attention.scale, false);
}

Tensor Decoder::adjust_queries(Tensor queries, const Attention& attention) {
  if (!attention.query_gains.empty()) {
    std::vector<float> gains(queries->width);
    for (std::size_t i = 0; i < gains.size(); ++i) gains[i] = attention.query_gains[i % attention.head_width];
    queries = graph_.affine(queries, constant("query gains", std::move(gains)));
  }
  if (attention.position_factors.empty()) return queries;
  return graph_.position_scale(queries, constant("position factors", attention.position_factors),
                               attention.position_period);
}

Tensor Decoder::attend(Tensor x, const Attention& attention) {
  const npl_state* cache = nullptr;
  return attend(x, attention, cache);
}

Tensor Decoder::scale_keys(Tensor keys, const npl_state* cache) {
  const std::string name = key_scales_name(std::to_string(layer_));
  if (!graph_.has(name)) return keys;
  const npl_weight& scales = graph_.floats(name, 1, keys->width);
  // An import knows only the shapes. Key scales are measured later, so it refuses a source's own as unused.
  if (scales.data == nullptr) return keys;
  key_scales_[cache] = &scales;
  return graph_.affine(keys, scales);
}

Tensor Decoder::scale_queries(Tensor queries, const npl_state* cache) {
  if (!key_scales_.contains(cache)) return queries;
  const std::vector<float> inverses = query_scales(*key_scales_[cache], *cache, queries->width);
  return graph_.affine(queries, graph_.constant(prefix_ + "self_attn.query_scales", inverses));
}

Tensor Decoder::mlp(Tensor x, const GatedMlp& mlp) {
  const auto [gate_module, up_module, down_module] = mlp.modules;
  const Tensor gate = linear(x, gate_module, mlp.width, mlp.bias);
  const Tensor up = linear(x, up_module, mlp.width, mlp.bias);
  return linear(graph_.activation(mlp.function, gate, up), down_module, family_.width, mlp.bias);
}

Tensor Decoder::mixture(Tensor x, const Experts& experts) {
  const npl_weight* bias = experts.has_bias ? &floats(experts.block + ".expert_bias", 1, experts.count) : nullptr;
  const Tensor routes = graph_.route(linear(x, experts.block + ".gate", experts.count), bias, experts.route);
  const std::string matrices = prefix_ + experts.block + ".experts.";
  const std::uint32_t slots = experts.route.count, width = family_.width;
  const Tensor gate = graph_.expert_linear(x, routes, matrices + "gate_proj", slots, experts.width, width);
  const Tensor up = graph_.expert_linear(x, routes, matrices + "up_proj", slots, experts.width, width);
  x = graph_.expert_linear(graph_.activation(NPL_SILU, gate, up), routes, matrices + "down_proj", slots, width,
                           experts.width);
  x = graph_.expert_sum(x, routes, slots);
  return experts.scale != 1 ? scale(x, experts.scale) : x;
}

Tensor Decoder::after_storing(Tensor x) {
  if (layer_ + 1 != stateful_layers_ || family_.gives_hidden_states) return x;
  x = graph_.pick(x);
  stream = graph_.pick(stream);
  return x;
}

const npl_weight& Decoder::constant(const std::string& kind, std::vector<float> values) {
  auto& known = constants_[kind];
  const auto [entry, is_new] = known.try_emplace(std::move(values));
  if (is_new)
    entry->second = &graph_.constant(known.size() == 1 ? kind : fmt::format("{} {}", kind, known.size()), entry->first);
  return *entry->second;
}

Tensor Decoder::norm_runs(Tensor x, const std::string& module, std::uint32_t length) {
  return graph_.rms_norm(x, floats(module + ".weight", 1, length), family_.epsilon);
}

}  // namespace nopal::language
