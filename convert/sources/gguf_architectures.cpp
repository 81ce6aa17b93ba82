#include "convert/sources/gguf_architectures.h"

#include <algorithm>

#include "convert/sources/gguf_options.h"
#include "support/json.h"

namespace nopal::source {
namespace {

constexpr std::string_view kHiddenWidth = "feed_forward_length", kKvHeads = "attention.head_count_kv";
constexpr std::string_view kWindow = "attention.sliding_window", kPattern = "attention.sliding_window_pattern";

void read_uniform_sizes(GgufOptions& options, Json& config) {
  config["intermediate_size"] = options.size(kHiddenWidth);
  config["num_key_value_heads"] = options.size(kKvHeads, config["num_attention_heads"].get<std::int64_t>());
}

Json layer_types(const std::vector<std::int64_t>& flags, const char* if_set, const char* if_not) {
  Json types = Json::array();
  for (const std::int64_t flag : flags) types.push_back(flag != 0 ? if_set : if_not);
  return types;
}

void read_gemma_options(GgufOptions& options, Json& config) {
  config["rope_theta"] = options.number("rope.freq_base", 1e6);
  config["rope_local_base_freq"] = options.number("rope.freq_base_swa", 1e4);
  if (const double cap = options.number("final_logit_softcapping", 0); cap != 0)
    config["final_logit_softcapping"] = cap;
  config["sliding_window"] = options.count(kWindow);
  if (options.is_array(kPattern)) {
    config["layer_types"] = layer_types(options.by_layer(kPattern), "sliding_attention", "full_attention");
  } else {
    config["sliding_window_pattern"] = options.size(kPattern, options.count(kWindow) > 0 ? 6 : 1);
  }
}

// llama.cpp always normalizes the routes of these families.
void read_expert_options(GgufOptions& options, Json& config) {
  config["num_experts"] = options.size("expert_count");
  config["num_experts_per_tok"] = options.size("expert_used_count");
  config["moe_intermediate_size"] = options.size("expert_feed_forward_length");
  config["norm_topk_prob"] = true;
}

void read_convolution_options(GgufOptions& options, const TensorStore& store, Json& config) {
  const std::vector<std::int64_t> kv_heads = options.by_layer(kKvHeads);
  config["layer_types"] = layer_types(kv_heads, "full_attention", "conv");
  config["num_key_value_heads"] = std::max<std::int64_t>(std::ranges::max(kv_heads), 1);
  config["intermediate_size"] = options.size(kHiddenWidth);
  config["block_auto_adjust_ff_dim"] = false;
  config["norm_eps"] = config["rms_norm_eps"].get<double>();
  config["conv_L_cache"] = options.size("shortconv.l_cache");
  config["conv_bias"] =
      store.contains(fmt::format("blk.{}.shortconv.conv.bias", std::ranges::find(kv_heads, 0) - kv_heads.begin()));
}

bool has_tensor(const TensorStore& store, std::string_view ending) {
  return std::ranges::any_of(store.list(), [&](const TensorInfo& tensor) { return tensor.name.ends_with(ending); });
}

}  // namespace

void read_llama_options(GgufOptions& options, const TensorStore& /*store*/, Json& config) {
  read_uniform_sizes(options, config);
  config["hidden_act"] = "silu";
  options.require(kWindow, 0);
}

void read_gemma3_options(GgufOptions& options, const TensorStore& /*store*/, Json& config) {
  read_uniform_sizes(options, config);
  read_gemma_options(options, config);
  // The format has no key for this, and only the 27B model, of 62 layers, does not use the width of a head.
  const std::int64_t share = options.size("embedding_length") / options.size("attention.head_count");
  config["query_pre_attn_scalar"] = options.size("block_count") == 62 ? share : config["head_dim"].get<std::int64_t>();
}

void read_gemma4_options(GgufOptions& options, const TensorStore& store, Json& config) {
  read_gemma_options(options, config);
  const std::int64_t full_width = config["head_dim"], sliding_width = options.size("attention.key_length_swa");
  for (const char* name : {"attention.value_length_swa", "rope.dimension_count_swa"})
    options.require(name, sliding_width);
  options.require("expert_feed_forward_length", 0);
  config["head_dim"] = sliding_width;
  config["rope_parameters"] = Json::object();  // a tensor of divisors stops the pairs that do not turn
  config["hidden_size_per_layer_input"] = options.count("embedding_length_per_layer_input");
  config["vocab_size_per_layer_input"] = config["vocab_size"].get<std::int64_t>();

  // If the layers differ in another way than this says, their tensors will not fit.
  const std::vector<std::int64_t> hidden_widths = options.by_layer(kHiddenWidth), sliding = options.by_layer(kPattern);
  const std::vector<std::int64_t> kv_heads = options.by_layer(kKvHeads);
  const std::int64_t shared = options.count("attention.shared_kv_layers");
  config["num_kv_shared_layers"] = shared;
  config["intermediate_size"] = hidden_widths.front();
  config["use_double_wide_mlp"] = hidden_widths.back() != hidden_widths.front();
  config["num_key_value_heads"] = kv_heads.front();
  Json by_layer = Json::object();
  for (std::int64_t layer = 0; layer < std::ssize(sliding); ++layer) {
    by_layer[std::to_string(layer)] = {{"head_dim", sliding[layer] != 0 ? sliding_width : full_width},
                                       {"num_key_value_heads", kv_heads[layer]}};
    if (layer + shared < std::ssize(sliding) && !store.contains(fmt::format("blk.{}.attn_v.weight", layer)))
      config["attention_k_eq_v"] = true;
  }
  config["per_layer_config"] = std::move(by_layer);
}

void read_lfm2_options(GgufOptions& options, const TensorStore& store, Json& config) {
  read_convolution_options(options, store, config);
  options.require(kWindow, 0);
}

void read_lfm2_moe_options(GgufOptions& options, const TensorStore& store, Json& config) {
  constexpr int kSigmoid = 2;
  read_lfm2_options(options, store, config);
  read_expert_options(options, config);
  options.require("expert_gating_func", kSigmoid);
  config["num_dense_layers"] = options.count("leading_dense_block_count");
  config["use_expert_bias"] = has_tensor(store, ".exp_probs_b.bias");
  if (const double scale = options.number("expert_weights_scale", 0); scale != 0)
    config["routed_scaling_factor"] = scale;
}

void read_lfm3_options(GgufOptions& options, const TensorStore& store, Json& config) {
  read_convolution_options(options, store, config);
  const std::vector<std::int64_t> sliding = options.by_layer(kPattern);
  for (std::size_t layer = 0; layer < sliding.size(); ++layer) {
    if (sliding[layer] != 0) config["layer_types"][layer] = "sliding_attention";
  }
  config["sliding_window"] = options.count(kWindow);
  config["rope_local_base_freq"] = options.number("rope.freq_base_swa", 1e4);
  config["rope_parameters"] = Json::object();  // a tensor of divisors stops the pairs that do not turn
  config["use_sandwich_norm"] = has_tensor(store, ".post_ffw_norm.weight");
  config["use_attention_gate"] = has_tensor(store, ".attn_gate.weight");
}

void read_qwen3_moe_options(GgufOptions& options, const TensorStore& store, Json& config) {
  read_llama_options(options, store, config);
  read_expert_options(options, config);
}

void read_phi3_options(GgufOptions& options, const TensorStore& /*store*/, Json& config) {
  read_uniform_sizes(options, config);
  if (const std::int64_t window = options.count(kWindow); window > 0) config["sliding_window"] = window;
  config["original_max_position_embeddings"] =
      options.size("rope.scaling.original_context_length", options.size("context_length"));
}

void read_mistral3_options(GgufOptions& options, const TensorStore& store, Json& config) {
  read_llama_options(options, store, config);
  config["rope_parameters"] = Json::object();
  Json& rope = config["rope_scaling"];
  if (rope.is_null() || rope["rope_type"] != "yarn") return;
  rope["mscale"] = 1;
  rope["mscale_all_dim"] = options.number("rope.scaling.yarn_log_multiplier", 0);
  rope["llama_4_scaling_beta"] = options.number("attention.temperature_scale", 0);
}

}  // namespace nopal::source
