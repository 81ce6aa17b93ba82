#include "models/language/families/configuration.h"

#include <algorithm>
#include <cmath>

#include "models/language/families/rope.h"

namespace nopal::language {
namespace {

std::uint32_t read_layers(const JsonFields& config) { return config.integer("num_hidden_layers", 1, 1024); }
std::uint32_t read_width(const JsonFields& config) { return config.integer("hidden_size", 1, 1 << 16); }

}  // namespace

void read_common(const JsonFields& config, Family& family) {
  family.vocabulary = config.integer("vocab_size", 1, 1 << 24);
  family.layers = read_layers(config);
  // A session lists every layer's pages for all of the context, however little of it is used.
  const std::uint32_t longest = std::min(1U << 24, (1U << 30) / family.layers);
  family.context =
      std::clamp<double>(yarn_context(config), config.integer("max_position_embeddings", 1, longest), longest);
  family.width = read_width(config);
  family.epsilon = config.number("rms_norm_eps", 0, 1, 1e-6);
  family.tied = config.boolean("tie_word_embeddings", false);
  require_one_of(config, "is_causal", {true});
}

Attention read_attention(const JsonFields& config) {
  Attention attention;
  attention.heads = config.integer("num_attention_heads", 1, 1024);
  attention.kv_heads = config.integer("num_key_value_heads", 1, attention.heads, attention.heads);
  attention.head_width = config.integer("head_dim", 2, 1024, read_width(config) / attention.heads);
  if (attention.head_width == 0 || attention.head_width > 1024) config.reject("hidden_size", "2 to 1024 for each head");
  if (attention.head_width % 2 != 0) config.reject("head_dim", "even");
  attention.scale = 1 / std::sqrt(static_cast<float>(attention.head_width));
  attention.input_bias = attention.output_bias = config.boolean("attention_bias", false);
  return attention;
}

std::uint32_t read_hidden_width(const JsonFields& config, std::string_view key) {
  return config.integer(key, 1, 1 << 18);
}

Experts read_experts(const JsonFields& config, std::string block) {
  Experts experts{std::move(block)};
  experts.count =
      config.integer(config.find("num_local_experts") != nullptr ? "num_local_experts" : "num_experts", 1, 4096);
  experts.width = read_hidden_width(config, "moe_intermediate_size");
  if (experts.width % NPL_PANEL_ROWS != 0) config.reject("moe_intermediate_size", "a multiple of 16");
  experts.route.count = config.integer("num_experts_per_tok", 1, experts.count);
  experts.route.normalized = config.boolean("norm_topk_prob", false) ? 1 : 0;
  return experts;
}

std::vector<bool> read_layer_types(const JsonFields& config, std::string_view other,
                                   const std::function<bool(std::uint32_t layer)>& fallback, std::string_view third) {
  std::vector<bool> is_other(read_layers(config));
  const std::vector<std::string> types = config.strings("layer_types");
  if (!types.empty() && types.size() != is_other.size()) config.reject("layer_types", "a type for each layer");
  for (std::uint32_t layer = 0; layer < is_other.size(); ++layer) {
    is_other[layer] = types.empty() ? fallback(layer) : types[layer] == other;
    if (types.empty() || is_other[layer] || types[layer] == "full_attention" || types[layer] == third) continue;
    fail(ErrorKind::kUnsupported, "the layer type \"{:.80}\" is not supported in this architecture", types[layer]);
  }
  return is_other;
}

void require_one_of(const JsonFields& config, std::string_view key, std::initializer_list<Json> supported) {
  const Json* value = config.find(key);
  if (value == nullptr || std::ranges::count(supported, *value) > 0) return;
  fail(ErrorKind::kUnsupported, "{} {:.80} is not supported in this architecture", key, dump_json(*value));
}

}  // namespace nopal::language
