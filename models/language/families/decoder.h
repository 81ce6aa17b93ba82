// The blocks that families build their graphs from.
#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "models/language/families/family.h"

namespace nopal::language {

// One layer's. The names are those of modules within "self_attn".
struct Attention {
  std::uint32_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_width = 0;
  std::uint32_t window = 0;  // 0 sees everything
  float scale = 1;
  std::vector<float> frequencies;
  std::vector<float> query_gains;       // of each value of a head, after RoPE; empty for none
  std::vector<float> position_factors;  // of the queries, one for each `position_period` positions; empty for none
  std::uint32_t position_period = 0;
  std::uint32_t gates = 0;  // the rows of "gate_proj", whose sigmoids multiply equal parts of the result
  bool input_bias = false;
  bool output_bias = false;
  std::string query_norm;  // of each head; empty for none
  std::string key_norm;
  bool normalizes_values = false;
  bool values_are_keys = false;  // before their norm and RoPE
  std::string output = "o_proj";
};

struct GatedMlp {
  std::uint32_t width = 0;
  std::uint32_t function = NPL_SILU;
  bool bias = false;
  std::array<const char*, 3> modules = {"mlp.gate_proj", "mlp.up_proj", "mlp.down_proj"};
};

// A mixture of gated MLPs. Its block holds the router, "gate", and each projection's matrices under "experts".
struct Experts {
  std::string block;
  std::uint32_t count = 0;
  std::uint32_t width = 0;
  npl_route route{};
  bool has_bias = false;
  float scale = 1;
};

// A model's residual stream as its graph grows. Names are relative to the current layer, or outside one to "model.".
class Decoder {
 public:
  using Tensor = kit::Tensor;

  // Starts the stream with the embedding. The layers from `stateful_layers` on may store nothing.
  Decoder(const Family& family, cact::Builder& graph, Tensor ids, std::uint32_t cache_type,
          std::uint32_t stateful_layers);
  Decoder(const Family& family, cact::Builder& graph, Tensor ids, std::uint32_t cache_type)
      : Decoder(family, graph, ids, cache_type, family.layers) {}

  void begin_layer(std::uint32_t layer);
  void begin_head();
  void add(Tensor update) { stream = graph_.add(stream, update); }
  // The logits, which end the graph. They stay between -cap and cap, unless that is 0.
  Tensor head(const std::string& norm_module, float cap = 0);
  // The same, from a final state that the family has made after `begin_head`.
  Tensor logits(Tensor x, float cap = 0);

  Tensor norm(const std::string& module) { return norm(stream, module); }
  Tensor norm(Tensor x, const std::string& module);
  // Each run of that length by itself, such as each head.
  Tensor norm_runs(Tensor x, const std::string& module, std::uint32_t length);
  Tensor linear(Tensor x, const std::string& module, std::uint32_t width, bool bias = false);
  Tensor scale(Tensor x, float factor);
  const npl_weight& floats(const std::string& name, std::uint32_t rows, std::uint32_t columns) const;
  const npl_weight& filled(std::uint32_t length, float value);

  // Over the layer's own keys and values, or those that an earlier one left in `cache`. If that is null, it is set.
  Tensor attend(Tensor x, const Attention& attention, const npl_state*& cache);
  Tensor attend(Tensor x, const Attention& attention);
  Tensor mlp(Tensor x, const GatedMlp& mlp);
  Tensor mixture(Tensor x, const Experts& experts);

  // Call this once a layer's state is written. After the last such layer only the wanted rows matter, so there it picks
  // those of the stream and of `x`.
  Tensor after_storing(Tensor x);
  // The rows of `x` that the stream still has.
  Tensor remaining(Tensor x) { return x->rows == stream->rows ? x : graph_.pick(x); }

  Tensor stream;

 private:
  // If the file has key scales for this cache. See kv_cache.h.
  Tensor scale_keys(Tensor keys, const npl_state* cache);
  Tensor scale_queries(Tensor queries, const npl_state* cache);
  Tensor attend_both_ways(Tensor queries, const Attention& attention, const npl_state* cache);
  Tensor adjust_queries(Tensor queries, const Attention& attention);
  const npl_weight& constant(const std::string& kind, std::vector<float> values);

  const Family& family_;
  cact::Builder& graph_;
  std::uint32_t cache_type_;
  std::uint32_t stateful_layers_;
  std::uint32_t layer_ = 0;
  std::string prefix_ = "model.";
  std::map<const npl_state*, const npl_weight*> key_scales_;
  Tensor window_biases_ = nullptr;
  // Layers share these, so that a backend can share what it derives from them.
  std::map<std::string, std::map<std::vector<float>, const npl_weight*>> constants_;
};

}  // namespace nopal::language
