#include "models/language/families/rope.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "models/language/families/configuration.h"

namespace nopal::language {
namespace {

constexpr const char* kRopeSettings = "the model's RoPE settings";
constexpr double kMaxValue = 1e12;

// Slow pairs are stretched by the whole factor, fast ones not at all, and those between in proportion.
void scale_as_llama3(const JsonFields& rope, std::vector<float>& frequencies) {
  const double factor = rope.number("factor", 1, kMaxValue), low = rope.number("low_freq_factor", 0, kMaxValue);
  const double high = rope.number("high_freq_factor", low + 1e-6, kMaxValue);
  const double context = rope.number("original_max_position_embeddings", 1, kMaxValue);
  for (float& frequency : frequencies) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    frequency *= std::lerp(1 / factor, 1.0, std::clamp((turns - low) / (high - low), 0.0, 1.0));
  }
}

std::string rope_type(const JsonFields& rope) { return rope.string("rope_type", rope.string("type", "default")); }

struct Yarn {
  Yarn(const JsonFields& config, const JsonFields& rope) {
    constexpr const char* kOriginal = "original_max_position_embeddings";
    const double stated = config.number("max_position_embeddings", 1, kMaxValue);
    original_context = config.number(kOriginal, 1, kMaxValue, rope.number(kOriginal, 1, kMaxValue, stated));
    factor = rope.number("factor", 1e-6, kMaxValue, stated / original_context);
  }

  double original_context;
  double factor;
};

// Like Llama 3's scaling, but the blend is linear in the pair's index, and the scores are sharpened.
void scale_as_yarn(const JsonFields& config, const JsonFields& rope, double base, Attention& attention) {
  const Yarn yarn(config, rope);
  const double width = attention.head_width;
  const auto pair_with_turns = [&](const char* key, double fallback) {
    const double given = rope.number(key, 0, kMaxValue, 0), turns = given > 0 ? given : fallback;
    return width * std::log(yarn.original_context / (turns * 2 * std::numbers::pi)) / (2 * std::log(base));
  };
  if (base <= 1) rope.reject("rope_theta", "above 1");
  const bool truncates = rope.boolean("truncate", true);
  const double fast = pair_with_turns("beta_fast", 32), slow = pair_with_turns("beta_slow", 1);
  const double low = std::max(truncates ? std::floor(fast) : fast, 0.0);
  const double high = std::min(truncates ? std::ceil(slow) : slow, width - 1);
  for (std::size_t i = 0; i < attention.frequencies.size(); ++i) {
    const double blend = std::clamp((i - low) / (high == low ? 0.001 : high - low), 0.0, 1.0);
    attention.frequencies[i] *= std::lerp(1.0, 1 / yarn.factor, blend);
  }

  const auto magnitude = [&](double weight) { return 1 + 0.1 * weight * std::log(std::max(yarn.factor, 1.0)); };
  const double over = rope.number("mscale", 0, 1e3, 0), under = rope.number("mscale_all_dim", 0, 1e3, 0);
  const double usual = over > 0 && under > 0 ? magnitude(over) / magnitude(under) : magnitude(1);
  attention.scale *= std::pow(rope.number("attention_factor", 1e-3, 1e3, usual), 2);  // of the queries and the keys
}

void divide_each(const JsonFields& rope, const char* key, std::vector<float>& frequencies) {
  const Json& divisors = rope.at(key);
  const auto is_positive = [](const Json& divisor) { return divisor.is_number() && divisor.get<double>() > 0; };
  if (!divisors.is_array() || divisors.size() != frequencies.size() ||
      !std::all_of(divisors.begin(), divisors.end(), is_positive)) {
    rope.reject(key, "a positive number for each rotary pair");
  }
  for (std::size_t i = 0; i < frequencies.size(); ++i) frequencies[i] /= divisors[i].get<float>();
}

// `base` counts unless the settings name their own.
void apply_rope(const JsonFields& config, const Json& settings, double base, Attention& attention) {
  const JsonFields rope(settings, kRopeSettings);
  base = rope.number("rope_theta", 1, kMaxValue, base);
  const std::uint32_t head_width = attention.head_width;
  std::vector<float>& frequencies = attention.frequencies;
  frequencies.resize(head_width / 2);
  for (std::size_t i = 0; i < frequencies.size(); ++i) frequencies[i] = std::pow(base, -2.0 * i / head_width);

  const std::string type = rope_type(rope);
  const double turning = rope.number("partial_rotary_factor", 0, 1, 1);
  if (turning != 1 && type != "proportional") fail(ErrorKind::kUnsupported, "partial_rotary_factor is not supported");
  if (type == "linear") {
    for (float& frequency : frequencies) frequency /= rope.number("factor", 1e-6, kMaxValue);
  } else if (type == "proportional") {
    for (float& frequency : frequencies) frequency /= rope.number("factor", 1e-6, kMaxValue, 1);
    std::fill(frequencies.begin() + static_cast<std::ptrdiff_t>(turning * head_width / 2), frequencies.end(), 0);
  } else if (type == "llama3") {
    scale_as_llama3(rope, frequencies);
  } else if (type == "yarn") {
    scale_as_yarn(config, rope, base, attention);
  } else if (type == "divisors") {  // GGUF files store any other scaling this way
    divide_each(rope, "divisors", frequencies);
  } else if (type != "default") {
    fail(ErrorKind::kUnsupported, "RoPE scaling of type \"{:.80}\" is not supported", type);
  }
}

void refuse_other_layouts(const JsonFields& config) {
  if (config.boolean("rope_interleaved", false)) fail(ErrorKind::kUnsupported, "rope_interleaved is not supported");
  if (config.number("partial_rotary_factor", 0, 1, 1) != 1)
    fail(ErrorKind::kUnsupported, "partial_rotary_factor is not supported");
}

Json object_at(const JsonFields& fields, std::string_view key) {
  const Json* found = fields.find(key);
  if (found != nullptr && !found->is_object()) fields.reject(key, "an object");
  return found != nullptr ? *found : Json::object();
}

// transformers 5 moved the base and the scaling into one object, "rope_parameters".
Json rope_settings(const JsonFields& config) {
  const Json scaling = object_at(config, "rope_scaling");
  return scaling.empty() ? object_at(config, "rope_parameters") : scaling;
}

// Phi-3's first files call it "su" or "yarn", so its factors tell.
bool is_long_rope(const JsonFields& rope) { return rope.find("long_factor") != nullptr; }

void scale_as_long_rope(const JsonFields& config, const JsonFields& rope, bool is_long, Attention& attention) {
  const Yarn extension(config, rope);
  divide_each(rope, is_long ? "long_factor" : "short_factor", attention.frequencies);
  const double usual =
      std::sqrt(1 + std::log(std::max(extension.factor, 1.0)) / std::log(std::max(extension.original_context, 2.0)));
  attention.scale *= std::pow(rope.number("attention_factor", 1e-3, 1e3, usual), 2);
}

void apply_layer_rope(const JsonFields& config, bool is_proportional, Attention& attention) {
  refuse_other_layouts(config);
  const Json parameters = object_at(config, "rope_parameters");
  const JsonFields by_type(parameters, kRopeSettings, ErrorKind::kUnsupported);
  by_type.reject_unknown({"sliding_attention", "full_attention"});
  const bool slides = attention.window > 0;
  Json settings = object_at(by_type, slides ? "sliding_attention" : "full_attention");
  if (!slides) settings.update(object_at(config, "rope_scaling"));
  if (is_proportional && rope_type({settings, kRopeSettings}) == "default") settings["rope_type"] = "proportional";
  apply_rope(config, settings,
             slides ? config.number("rope_local_base_freq", 1, kMaxValue, 1e4)
                    : config.number("rope_theta", 1, kMaxValue, 1e6),
             attention);
}

}  // namespace

void read_rope(const JsonFields& config, Attention& attention) {
  refuse_other_layouts(config);
  apply_rope(config, rope_settings(config), config.number("rope_theta", 1, kMaxValue, 1e4), attention);
}

void read_layer_rope(const JsonFields& config, Attention& attention) { apply_layer_rope(config, false, attention); }

void read_proportional_layer_rope(const JsonFields& config, Attention& attention) {
  apply_layer_rope(config, true, attention);
}

HeadLayout read_partial_rope(const JsonFields& config, Attention& attention, bool is_long) {
  constexpr const char* kShare = "partial_rotary_factor";
  const Json given = rope_settings(config);
  const JsonFields rope(given, kRopeSettings);
  require_one_of(config, "rope_interleaved", {false});
  if (rope_type(rope) == "proportional")
    fail(ErrorKind::kUnsupported, "proportional RoPE is not supported in this architecture");
  Attention turning;
  turning.head_width =
      static_cast<std::uint32_t>(attention.head_width * rope.number(kShare, 0, 1, config.number(kShare, 0, 1, 1)));
  if (turning.head_width == 0 || turning.head_width % 2 != 0)
    config.reject(kShare, "a share that leaves whole pairs of a head");
  Json settings = given;
  settings.erase(kShare);
  if (is_long_rope(rope)) settings["rope_type"] = "default";
  apply_rope(config, settings, config.number("rope_theta", 1, kMaxValue, 1e4), turning);
  if (is_long_rope(rope)) scale_as_long_rope(config, rope, is_long, turning);

  const std::uint32_t half = attention.head_width / 2, pairs = turning.head_width / 2;
  attention.frequencies = std::move(turning.frequencies);
  attention.frequencies.resize(half);
  // The scaling sharpens only the part of a score that comes from the values that turn.
  if (pairs == half) attention.scale *= turning.scale;
  for (std::uint32_t i = 0; pairs < half && turning.scale != 1 && i < attention.head_width; ++i)
    attention.query_gains.push_back(i % half < pairs ? turning.scale : 1);
  return {attention.heads, attention.kv_heads, attention.head_width, turning.head_width, attention.gates > 0};
}

std::uint32_t short_rope_context(const JsonFields& config) {
  const Json settings = rope_settings(config);
  const JsonFields rope(settings, kRopeSettings);
  return is_long_rope(rope)
             ? static_cast<std::uint32_t>(std::min<double>(Yarn(config, rope).original_context, INT32_MAX))
             : 0;
}

void read_position_factors(const JsonFields& config, std::uint32_t context, Attention& attention) {
  const Json settings = rope_settings(config);
  const JsonFields rope(settings, kRopeSettings);
  const double beta = rope.number("llama_4_scaling_beta", 0, 1e3, 0);
  if (beta == 0) return;
  // The lower bound keeps the table small.
  attention.position_period = rope.integer("original_max_position_embeddings", context / 4096 + 1, INT32_MAX);
  for (std::uint32_t period = 0; period <= (context - 1) / attention.position_period; ++period)
    attention.position_factors.push_back(static_cast<float>(1 + beta * std::log1p(period)));
}

double yarn_context(const JsonFields& config) {
  const Json settings = rope_settings(config);
  const JsonFields rope(settings, kRopeSettings);
  if (rope_type(rope) != "yarn") return 0;
  const Yarn yarn(config, rope);
  return yarn.original_context * yarn.factor;
}

}  // namespace nopal::language
