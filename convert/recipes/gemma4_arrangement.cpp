#include "convert/recipes/gemma4_arrangement.h"

#include <algorithm>
#include <cfloat>

#include "models/vision/networks.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

// Each axis has half of a head, with its own pairs. Here all the pairs lie half a head apart.
void interleave_axes(source::DerivedSource& source, const source::TensorInfo& tensor, std::int64_t quarter) {
  if (tensor.columns() == 0) return;  // it may claim millions of rows, and the graph refuses it by its shape
  const std::int64_t length = tensor.shape.size() == 1 ? tensor.columns() : tensor.rows();
  std::vector<source::DerivedSource::Run> runs;
  for (std::int64_t head = 0; head < length; head += 4 * quarter) {
    for (const std::int64_t part : {0, 2, 1, 3}) runs.push_back({tensor.name, head + part * quarter, quarter});
  }
  if (!runs.empty()) source.gather(tensor.name, runs);
}

}  // namespace

void join_clipping_limits(source::DerivedSource& source) {
  for (const source::TensorInfo& tensor : std::vector(source.tensors())) {
    if (!tensor.name.ends_with(".input_min") && !tensor.name.ends_with(".output_min")) continue;
    const std::string stem = tensor.name.substr(0, tensor.name.rfind('_'));
    // A file holds no infinity.
    source.define(stem + "_range", {2}, [&source, stem] {
      return std::vector{std::max(source.original(stem + "_min", {})[0], -FLT_MAX),
                         std::min(source.original(stem + "_max", {})[0], FLT_MAX)};
    });
    source.drop(stem + "_min");
    source.drop(stem + "_max");
  }
}

void arrange_gemma4_vision(source::DerivedSource& source, const vision::Family& family) {
  source.rename("patch_embedder.input_proj.weight", std::string(vision::kPatchModule) + ".weight");
  source.rename("patch_embedder.position_embedding_table", std::string(vision::kPositionModule) + ".weight");
  for (const source::TensorInfo& tensor : std::vector(source.tensors())) {
    const auto is = [&](std::string_view ending) { return tensor.name.ends_with(ending); };
    if (tensor.name.starts_with("audio_tower.") || tensor.name.starts_with("embed_audio.")) {
      source.drop(tensor.name);
    } else if (is("q_proj.linear.weight") || is("k_proj.linear.weight") || is("q_norm.weight") || is("k_norm.weight")) {
      interleave_axes(source, tensor, std::ssize(family.axis_frequencies));
    } else if (tensor.name == "std_bias") {
      source.transform(tensor.name,
                       [](std::span<float> row) { std::ranges::transform(row, row.begin(), std::negate()); });
      source.rename(tensor.name, "std_offset");
    }
  }
}

void pad_layer_embeddings(source::DerivedSource& source, const Json& config) {
  const std::string name = "model.embed_tokens_per_layer.weight";
  if (source.find_tensor(name) == nullptr) return;
  const std::int64_t rows = source.find_tensor(name)->rows();
  const JsonFields fields(config, "the model's configuration");
  const std::int64_t padding =
      JsonFields(fields.at("text_config"), "the model's text_config").integer("pad_token_id", 0, rows - 1, 0);
  for (const auto& [key, usual] : {std::pair("image_token_id", 258880), std::pair("audio_token_id", 258881)}) {
    const std::int64_t token = fields.integer(key, 0, INT32_MAX, usual);
    if (token < rows) source.gather(name, {{name, 0, token}, {name, padding, 1}, {name, token + 1, rows - token - 1}});
  }
}

}  // namespace nopal::convert
