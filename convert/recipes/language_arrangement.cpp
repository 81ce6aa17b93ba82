#include "convert/recipes/language_arrangement.h"

#include <fmt/core.h>

#include "convert/sources/transpose.h"

namespace nopal::convert {
namespace {

using source::DerivedSource;
using Runs = std::vector<DerivedSource::Run>;

// The part at `offset` of each of `count` stretches of rows.
Runs strided(const std::string& tensor, std::int64_t count, std::int64_t stride, std::int64_t offset,
             std::int64_t length) {
  Runs runs;
  for (std::int64_t i = 0; i < count; ++i) runs.push_back({tensor, i * stride + offset, length});
  return runs;
}

// Each of its matrices has the gate's rows, and then the up projection's.
void split_gate_and_up(DerivedSource& source, const std::string& name, const std::string& block) {
  const source::TensorInfo* fused = source.find_tensor(name);
  if (fused == nullptr || fused->rows() == 0 || fused->columns() == 0) return;
  const std::int64_t count = fused->shape.size() == 3 ? fused->shape[0] : 1, half = fused->rows() / count / 2;
  source.require_length(name, 2 * count * half);
  source.gather(block + "gate_proj.weight", strided(name, count, 2 * half, 0, half));
  source.gather(block + "up_proj.weight", strided(name, count, 2 * half, half, half));
  source.drop(name);
}

void stack_experts(DerivedSource& source, const std::string& block) {
  split_gate_and_up(source, block + "gate_up_proj", block);
  source.rename(block + "down_proj", block + "down_proj.weight");
  constexpr std::pair<const char*, const char*> kSpellings[] = {{"gate_proj", "gate_proj"}, {"up_proj", "up_proj"},
                                                                {"down_proj", "down_proj"}, {"w1", "gate_proj"},
                                                                {"w3", "up_proj"},          {"w2", "down_proj"}};
  for (const auto& [theirs, ours] : kSpellings) {
    Runs runs;
    while (const source::TensorInfo* expert =
               source.find_tensor(fmt::format("{}{}.{}.weight", block, runs.size(), theirs))) {
      runs.push_back({expert->name, 0, runs.empty() ? expert->rows() : runs[0].count});
      source.require_length(expert->name, runs[0].count);
    }
    if (!runs.empty()) source.gather(block + ours + ".weight", runs);
    for (const DerivedSource::Run& run : runs) source.drop(run.tensor);
  }
}

// A score is the same under any order of a head's values, if the queries and the keys share it.
void spread_pairs(DerivedSource& source, const std::string& name, std::int64_t heads,
                  const language::HeadLayout& layout) {
  if (layout.rotary_width == layout.head_width || source.find_tensor(name) == nullptr) return;
  const std::int64_t width = layout.head_width, pairs = layout.rotary_width / 2, still = width / 2 - pairs;
  source.require_length(name, heads * width);
  Runs runs;
  for (std::int64_t start = 0; start < heads * width; start += width) {
    runs.insert(runs.end(), {{name, start, pairs},
                             {name, start + 2 * pairs, still},
                             {name, start + pairs, pairs},
                             {name, start + width - still, still}});
  }
  source.gather(name, runs);
}

void arrange_heads(DerivedSource& source, const std::string& block, const language::HeadLayout& layout) {
  const std::int64_t width = layout.head_width, queries = layout.heads * width, keys = layout.kv_heads * width;
  for (const std::string part : {".weight", ".bias"}) {
    const auto named = [&](const char* module) { return fmt::format("{}{}{}", block, module, part); };
    if (const std::string fused = named("qkv_proj"); source.find_tensor(fused) != nullptr) {
      source.require_length(fused, queries + 2 * keys);
      source.gather(named("q_proj"), {{fused, 0, queries}});
      source.gather(named("k_proj"), {{fused, queries, keys}});
      source.gather(named("v_proj"), {{fused, queries + keys, keys}});
      source.drop(fused);
    }
    if (const std::string fused = named("q_proj"); layout.has_gates && source.find_tensor(fused) != nullptr) {
      source.require_length(fused, 2 * queries);
      source.gather(named("gate_proj"), strided(fused, layout.heads, 2 * width, width, width));
      source.gather(fused, strided(fused, layout.heads, 2 * width, 0, width));
    }
    spread_pairs(source, named("q_proj"), layout.heads, layout);
    spread_pairs(source, named("k_proj"), layout.kv_heads, layout);
    for (const char* norm : {"q_norm", "k_norm"}) spread_pairs(source, named(norm), 1, layout);
  }
}

// These are all small: gains and taps.
void adapt_tensor(DerivedSource& source, const std::string& name, const language::Family& family) {
  using language::Import;
  const Import how = family.import_of(name);
  if (how == Import::kAsItIs) return;
  if (how == Import::kUnused) return source.drop(name);

  const source::TensorInfo& info = *source.find_tensor(name);
  const std::int64_t rows = info.rows(), columns = info.columns();
  DerivedSource::Shape shape = info.shape;
  std::vector<float> values(rows * columns);
  if (!values.empty()) source.read_rows(info, 0, values);
  if (how == Import::kPlusOne) {
    for (float& value : values) value += 1;
  } else if (how == Import::kTransposed) {
    shape = {columns, rows};
    values = source::transposed(values, rows, columns);
  } else if (values.size() == 1) {
    shape = {family.width};
    values = std::vector(family.width, values[0]);
  }
  source.define(name, std::move(shape), [values = std::move(values)] { return values; });
}

}  // namespace

void arrange_language(DerivedSource& source, const language::Family& family) {
  for (std::uint32_t layer = 0; layer < family.layers; ++layer) {
    const std::string prefix = fmt::format("model.layers.{}.", layer);
    if (family.head_layout) arrange_heads(source, prefix + "self_attn.", *family.head_layout);
    source.rename(prefix + "self_attn.g_proj.weight", prefix + "self_attn.gate_proj.weight");  // LFM3 has both names
    split_gate_and_up(source, prefix + "mlp.gate_up_proj.weight", prefix + "mlp.");
    for (const char* block : {"mlp.experts.", "feed_forward.experts."}) stack_experts(source, prefix + block);
  }
  for (const source::TensorInfo& tensor : std::vector(source.tensors())) adapt_tensor(source, tensor.name, family);
}

}  // namespace nopal::convert
