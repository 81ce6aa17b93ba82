#include "convert/sources/gguf_config.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "convert/sources/gguf_options.h"
#include "convert/sources/gguf_tokenizer.h"
#include "convert/sources/input.h"
#include "support/json.h"

namespace nopal::source {
namespace {

constexpr std::int64_t kMaxSize = INT32_MAX;
constexpr const char* kRopeDivisors = "rope_freqs.weight";
constexpr const char *kLongFactors = "rope_factors_long.weight", *kShortFactors = "rope_factors_short.weight";

double linear_rope_factor(GgufOptions& options) {
  const std::string_view type = options.string("rope.scaling.type", "linear");
  if (type != "linear" && type != "none") options.refuse("rope.scaling.type", quote(type));
  options.require("rope.scaling.attn_factor", 1);
  options.ignore("rope.scaling.original_context_length");
  options.ignore("rope.scaling.finetuned");
  const double factor = options.number("rope.scaling.factor", options.number("rope.scale_linear", 0));
  return type == "none" || factor == 0 ? 1 : factor;
}

Json yarn_scaling(GgufOptions& options) {
  Json scaling = {{"rope_type", "yarn"},
                  {"factor", options.number("rope.scaling.factor")},
                  {"original_max_position_embeddings",
                   options.size("rope.scaling.original_context_length", options.size("context_length"))},
                  {"beta_fast", options.number("rope.scaling.yarn_beta_fast", 32)},
                  {"beta_slow", options.number("rope.scaling.yarn_beta_slow", 1)},
                  {"truncate", options.boolean("rope.scaling.yarn_truncate", true)}};
  if (const double factor = options.number("rope.scaling.yarn_attn_factor", 0); factor != 0) {
    scaling["attention_factor"] = factor;
  }
  options.require("rope.scaling.yarn_ext_factor", 1);
  options.require("rope.scaling.attn_factor", 1);
  options.ignore("rope.scaling.finetuned");
  return scaling;
}

Json read_divisors(const GgufFile& file, const TensorStore& store, const char* name, std::int64_t pairs,
                   double factor) {
  if (!store.contains(name) || store.info(name).shape != std::vector{pairs}) {
    fail(ErrorKind::kBadFile, "{} in {} must have {} values", name, file.path(), pairs);
  }
  Json divisors = Json::array();
  for (const float divisor : store.read_all(name)) {
    if (!std::isfinite(divisor) || divisor <= 0) {
      fail(ErrorKind::kBadFile, "{} in {} must be positive, but holds {}", name, file.path(), divisor);
    }
    divisors.push_back(divisor * factor);
  }
  return divisors;
}

Json rope_scaling(const GgufFile& file, const TensorStore& store, std::int64_t pairs, GgufOptions& options) {
  if (store.contains(kLongFactors) || store.contains(kShortFactors)) {
    options.ignore("rope.scaling.type");
    return {{"rope_type", "longrope"},
            {"long_factor", read_divisors(file, store, kLongFactors, pairs, 1)},
            {"short_factor", read_divisors(file, store, kShortFactors, pairs, 1)},
            {"attention_factor", options.number("rope.scaling.attn_factor", 1)}};
  }
  if (options.string("rope.scaling.type", "") == "yarn" && !store.contains(kRopeDivisors)) return yarn_scaling(options);
  const double factor = linear_rope_factor(options);
  if (!store.contains(kRopeDivisors)) return factor == 1 ? Json() : Json{{"rope_type", "linear"}, {"factor", factor}};
  // Linear scaling divides every frequency too.
  return {{"rope_type", "divisors"}, {"divisors", read_divisors(file, store, kRopeDivisors, pairs, factor)}};
}

bool has_bias(const TensorStore& store, std::string_view part_of_name) {
  return std::ranges::any_of(store.list(), [&](const TensorInfo& tensor) {
    return tensor.name.ends_with(".bias") && tensor.name.find(part_of_name) != std::string::npos;
  });
}

void read_decoder_config(const GgufFile& file, const GgufFamily& family, const TensorStore& store, GgufOptions& options,
                         Json& config) {
  const std::int64_t width = options.size("embedding_length");
  const std::int64_t heads = options.size("attention.head_count");
  const std::int64_t head_dim = options.size("attention.key_length", width / heads);
  if (head_dim == 0 || head_dim % 2 != 0) {
    fail(ErrorKind::kBadFile, "{} has heads of {} values, but RoPE needs pairs", file.path(), head_dim);
  }

  config["hidden_size"] = width;
  config["num_hidden_layers"] = options.size("block_count");
  config["num_attention_heads"] = heads;
  config["head_dim"] = head_dim;
  config["rms_norm_eps"] = options.number("attention.layer_norm_rms_epsilon");
  config["rope_theta"] = options.number("rope.freq_base", 10000);
  const std::int64_t turning = family.has_partial_rope ? options.size("rope.dimension_count", head_dim) : head_dim;
  // The half keeps the share from being rounded down to one value fewer.
  if (family.has_partial_rope)
    config["partial_rotary_factor"] =
        turning == head_dim ? 1 : (static_cast<double>(turning) + 0.5) / static_cast<double>(head_dim);
  config["rope_scaling"] = rope_scaling(file, store, turning / 2, options);
  config["max_position_embeddings"] = options.size("context_length");
  config["vocab_size"] = options.size("vocab_size", store.info("token_embd.weight").rows());
  config["tie_word_embeddings"] = !store.contains("output.weight");
  config["attention_bias"] = has_bias(store, ".attn_");
  config["mlp_bias"] = has_bias(store, ".ffn_");
  family.read_options(options, store, config);
  config.update(gguf_token_ids(file));

  options.require("attention.value_length", head_dim);
  options.require("rope.dimension_count", turning);
  options.require("expert_count", config.value("num_experts", 0));
  options.require("expert_used_count", config.value("num_experts_per_tok", 0));
  const bool is_causal = options.boolean("attention.causal", true);
  if (!is_causal && !config.contains("use_bidirectional_attention")) options.refuse("attention.causal", "false");
}

}  // namespace

bool is_gguf_setting(std::string_view tensor) {
  return tensor == kRopeDivisors || tensor == kLongFactors || tensor == kShortFactors;
}

Json gguf_config(const GgufFile& file, const GgufFamily& family, const TensorStore& store) {
  GgufOptions options(file, family.architecture);
  Json config = {{"model_type", family.model_type}};
  if (family.is_decoder) {
    read_decoder_config(file, family, store, options, config);
  } else {
    family.read_options(options, store, config);
  }
  if (embeds(file, family)) {
    options.ignore("pooling_type");  // sentence_transformers_files reads it
  } else {
    options.require("pooling_type", 0);
  }
  options.refuse_unused();
  return config;
}

Json gguf_generation_config(const GgufFile& file) {
  constexpr std::pair<const char*, const char*> kNumbers[] = {
      {"temperature", "temp"}, {"top_p", "top_p"}, {"min_p", "min_p"}, {"repetition_penalty", "penalty_repeat"}};
  const std::string prefix = "general.sampling.";
  Json config = Json::object();
  for (const auto& [name, key] : kNumbers) {
    if (file.has(prefix + key)) config[name] = file.number(prefix + key, 0, kMaxSize);
  }
  if (file.has(prefix + "top_k")) config["top_k"] = file.integer(prefix + "top_k", -1, kMaxSize);
  if (const auto suppressed = gguf_suppressed_tokens(file); !suppressed.empty()) config["suppress_tokens"] = suppressed;
  return config;
}

}  // namespace nopal::source
