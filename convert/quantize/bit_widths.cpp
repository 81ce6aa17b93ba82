#include "convert/quantize/bit_widths.h"

#include <bit>
#include <set>

#include "convert/calibrate/segments.h"
#include "convert/quantize/allocation.h"
#include "models/language/families/family.h"

namespace nopal::convert {
namespace {

// No task has shown a loss at 5 bits, and more would slow decoding.
constexpr double kMinDefaultBits = 4, kMaxDefaultBits = 5, kBitsPrecision = 0.05;
// SmolLM2-360M keeps its accuracy on ARC-Easy at about this loss, and falls by three points at twice as much.
constexpr double kMaxPredictedKl = 0.013;

struct Allocation {
  Codebooks codebooks;
  double loss = 0;
};

// Of the rotations and the key scales.
std::uint64_t added_bytes(const kit::Graph& graph) {
  std::map<std::string, std::uint64_t> widths;
  for (const Group& group : find_groups(graph)) widths[group.matmuls[0]->weights[0]->name] = group.columns();
  for (const npl_weight* table : embedding_tables(graph)) widths[table->name] = table->columns;
  std::set<std::uint64_t> mixes;
  std::uint64_t floats = 0;
  for (const auto& [name, width] : widths) {
    const std::uint64_t blocks = width >> std::countr_zero(width);
    floats += width + (mixes.insert(blocks).second ? blocks * blocks : 0);
  }
  for (const npl_state& state : graph.states()) floats += state.kind == NPL_STATE_FIXED ? 0 : state.heads * state.width;
  return floats * sizeof(float);
}

Allocation allocate_bits(const kit::Graph& graph, const RoundingCost& cost, double bits, Target target) {
  const auto codebooks = allowed_codebooks(bits, target);
  std::map<std::string, npl_weight> stored;
  for (const kit::Op op : graph.ops()) {
    for (const npl_weight* weight : kit::weights(*op)) {
      if (std::string_view(weight->name).starts_with(language::kComponent)) stored[weight->name] = *weight;
    }
  }

  double parameters = 0, fixed_bytes = static_cast<double>(added_bytes(graph));
  std::vector<std::string> names;
  std::vector<std::vector<Choice>> items;
  for (const auto& [name, weight] : stored) {
    const double count = static_cast<double>(weight.rows) * weight.columns;
    parameters += count;
    if (weight.type == NPL_F32) fixed_bytes += count * sizeof(float);
    if (weight.type != NPL_F16) continue;
    names.push_back(name);
    std::vector<Choice>& choices = items.emplace_back();
    for (const auto& codebook : codebooks) {
      // Errors that are fed forward are rounded again, so they compound in a coarse codebook.
      const double error = codebook->error() / (1 - 2 * codebook->error());
      choices.push_back({cact::stored_bytes(cact::codebook_shape(codebook->bits(), weight.rows, weight.columns)),
                         cost(weight) * error});
    }
  }

  const double budget = std::max(0.0, bits * parameters / 8 - fixed_bytes);
  const std::vector<std::size_t> chosen = allocate(items, static_cast<std::uint64_t>(budget));
  Allocation result;
  for (std::size_t i = 0; i < names.size(); ++i) {
    result.codebooks[names[i]] = codebooks[chosen[i]];
    result.loss += items[i][chosen[i]].loss;
  }
  return result;
}

}  // namespace

Codebooks choose_codebooks(const kit::Graph& graph, const RoundingCost& cost, double bits, Target target) {
  return allocate_bits(graph, cost, bits, target).codebooks;
}

double choose_bits(const kit::Graph& graph, const RoundingCost& cost, Target target) {
  double too_few = kMinDefaultBits, enough = kMaxDefaultBits;
  while (enough - too_few > kBitsPrecision) {
    const double middle = (too_few + enough) / 2;
    (allocate_bits(graph, cost, middle, target).loss <= kMaxPredictedKl ? enough : too_few) = middle;
  }
  return enough;
}

}  // namespace nopal::convert
