#include "convert/sources/gguf_qwen35.h"

#include <algorithm>
#include <cmath>

#include "convert/sources/derived.h"
#include "convert/sources/gguf_architectures.h"
#include "convert/sources/gguf_options.h"
#include "support/json.h"

namespace nopal::source {
namespace {

// Hugging Face keeps the heads that share a key together. The file has the first of each key's heads, then the second.
struct DeltaHeads {
  explicit DeltaHeads(const Json& config)
      : count(config.at("linear_num_value_heads")),
        keys(config.at("linear_num_key_heads")),
        key_width(config.at("linear_key_head_dim")),
        value_width(config.at("linear_value_head_dim")) {}

  std::int64_t stored(std::int64_t head) const { return head % (count / keys) * keys + head / (count / keys); }

  std::int64_t count, keys, key_width, value_width;
};

void split_joined(DerivedSource& source, const std::string& block, const std::string& first, const std::string& second,
                  std::int64_t first_rows, std::int64_t second_rows) {
  const auto named = [&](const std::string& part) { return fmt::format("{}in_proj_{}.weight", block, part); };
  const std::string joined = named(first + "_" + second);
  if (source.find_tensor(joined) == nullptr) return;
  source.require_length(joined, first_rows + second_rows);
  source.gather(named(first), {{joined, 0, first_rows}});
  source.gather(named(second), {{joined, first_rows, second_rows}});
  source.drop(joined);
}

// The heads begin after `skipped` rows, and each has `rows` of them.
void regroup_heads(DerivedSource& source, const std::string& name, const DeltaHeads& heads, std::int64_t skipped,
                   std::int64_t rows) {
  source.require_length(name, skipped + heads.count * rows);
  std::vector<DerivedSource::Run> runs{{name, 0, skipped}};
  for (std::int64_t head = 0; head < heads.count; ++head)
    runs.push_back({name, skipped + heads.stored(head) * rows, rows});
  source.gather(name, runs);
}

void restore_delta_rule(DerivedSource& source, const std::string& block, const DeltaHeads& heads) {
  const std::int64_t width = heads.value_width, keys = 2 * heads.keys * heads.key_width, values = heads.count * width;
  split_joined(source, block, "qkv", "z", keys + values, values);
  split_joined(source, block, "b", "a", heads.count, heads.count);
  for (const char* name : {"in_proj_qkv.weight", "conv1d.weight"})
    regroup_heads(source, block + name, heads, keys, width);
  regroup_heads(source, block + "in_proj_z.weight", heads, 0, width);
  for (const char* name : {"in_proj_b.weight", "in_proj_a.weight", "A_log", "dt_bias"})
    regroup_heads(source, block + name, heads, 0, 1);
  source.transform(block + "A_log", [](std::span<float> rates) {
    for (float& rate : rates) rate = std::log(-rate);
  });
  if (heads.count == heads.keys) return;
  source.transform(block + "out_proj.weight", [=](std::span<float> row) {
    if (std::ssize(row) != values) return;  // the graph refuses it by its shape
    const std::vector<float> stored(row.begin(), row.end());
    for (std::int64_t head = 0; head < heads.count; ++head)
      std::copy_n(stored.begin() + heads.stored(head) * width, width, row.begin() + head * width);
  });
}

}  // namespace

void read_qwen35_options(GgufOptions& options, const TensorStore& store, Json& config) {
  constexpr std::int64_t kMaxHeadSize = 1024;
  constexpr std::string_view kRecurrent = "attention.recurrent_layers";
  read_llama_options(options, store, config);
  // The last blocks predict further tokens, for drafting. They change no logit.
  const std::int64_t layers = options.size("block_count") - options.count("nextn_predict_layers");
  config["num_hidden_layers"] = layers;
  config["full_attention_interval"] = options.size("full_attention_interval", 4);
  if (options.is_array(kRecurrent)) {
    for (const std::int64_t flag : options.by_layer(kRecurrent)) {
      if (std::ssize(config["layer_types"]) < layers)
        config["layer_types"].push_back(flag != 0 ? "linear_attention" : "full_attention");
    }
  }
  const std::int64_t heads = options.size("ssm.time_step_rank"), keys = options.size("ssm.group_count");
  if (heads > kMaxHeadSize || heads % keys != 0) options.refuse("ssm.time_step_rank", fmt::to_string(heads));
  config["linear_num_value_heads"] = heads;
  config["linear_num_key_heads"] = keys;
  config["linear_key_head_dim"] = options.size("ssm.state_size");
  config["linear_value_head_dim"] = options.size("ssm.inner_size") / heads;
  config["linear_conv_kernel_dim"] = options.size("ssm.conv_kernel");
  options.ignore("rope.dimension_sections");  // text has the same position in all of them
}

void restore_qwen35(DerivedSource& source) {
  const DeltaHeads heads(source.config());
  constexpr std::string_view kMark = "A_log";
  for (const TensorInfo& tensor : std::vector(source.tensors())) {
    if (tensor.name.ends_with(kMark))
      restore_delta_rule(source, tensor.name.substr(0, tensor.name.size() - kMark.size()), heads);
  }
}

}  // namespace nopal::source
