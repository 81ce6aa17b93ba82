#include "convert/quantize/encoder_quantization.h"

#include <cmath>
#include <set>

#include "convert/calibrate/segments.h"
#include "convert/quantize/allocation.h"
#include "convert/quantize/bit_widths.h"
#include "convert/quantize/rounding.h"

namespace nopal::convert {
namespace {

// A large model is calibrated in several passes, each of which keeps this many second moments.
constexpr std::size_t kMomentsAtOnce = 128 << 20;

// Matrices that share a rotation.
using Set = std::vector<const npl_weight*>;

std::vector<Set> find_sets(const EncoderRecipe& recipe, const std::vector<cact::Builder>& graphs) {
  std::vector<Set> sets;
  std::set<std::string> seen;
  const auto add = [&](std::span<const kit::Op> ops) {
    Set set;
    for (const kit::Op op : ops) {
      const npl_weight* matrix = op->weights[0];
      const bool is_quantized = matrix->type == NPL_F16 && !recipe.keeps_half_precision(matrix->name);
      if (is_quantized && seen.insert(matrix->name).second) set.push_back(matrix);
    }
    if (!set.empty()) sets.push_back(std::move(set));
  };
  for (const cact::Builder& graph : graphs) {
    for (const Group& group : find_groups(graph)) add(group.matmuls);
    for (const kit::Op op : graph.ops()) {
      if (op->kind == NPL_OP_EMBED) add({&op, 1});
    }
  }
  return sets;
}

// Without gradients, the widths are made as equal as the budget allows, and smaller matrices get the extra bit first.
Codebooks spread_bits(const cact::Reader& half, const std::vector<Set>& sets, double bits, Target target) {
  const auto codebooks = allowed_codebooks(bits, target);
  double budget = 0;
  for (const cact::Tensor& tensor : half.tensors()) {
    if (tensor.weight.type == cact::kBlob) continue;
    budget += bits / 8 * tensor.weight.rows * tensor.weight.columns - static_cast<double>(tensor.stored.size());
  }
  std::vector<std::vector<Choice>> items;
  for (const Set& set : sets) {
    budget -= static_cast<double>(set[0]->columns * sizeof(float));
    for (const npl_weight* matrix : set) {
      budget += static_cast<double>(matrix->bytes);
      const double importance = std::pow(static_cast<double>(matrix->bytes), 0.75);
      std::vector<Choice>& choices = items.emplace_back();
      for (const auto& codebook : codebooks) {
        choices.push_back({cact::stored_bytes(cact::codebook_shape(codebook->bits(), matrix->rows, matrix->columns)),
                           importance * codebook->error()});
      }
    }
  }
  const std::vector<std::size_t> chosen = allocate(items, static_cast<std::uint64_t>(std::max(budget, 0.0)));
  Codebooks result;
  for (const Set& set : sets) {
    for (const npl_weight* matrix : set) result.emplace(matrix->name, codebooks[chosen[result.size()]]);
  }
  return result;
}

Codebooks choose_codebooks(const EncoderRecipe& recipe, const cact::Reader& half, const std::vector<Set>& sets,
                           const Options& options) {
  if (options.bits) return spread_bits(half, sets, *options.bits, options.target);
  const auto codebook =
      std::make_shared<Codebook>(options.target == Target::kNpu ? 8 : recipe.default_bits, options.target);
  Codebooks result;
  for (const Set& set : sets) {
    for (const npl_weight* matrix : set) result[matrix->name] = codebook;
  }
  return result;
}

// The sum of x x' over the inputs of each set, by its first matrix; none for a set that no matmul reads.
std::map<std::string, Matrix> measure_inputs(const host::Runtime& runtime, const EncoderRecipe& recipe,
                                             const cact::Reader& half, std::span<const Set> sets,
                                             std::span<const Path> calibration, Reporter& reporter) {
  std::map<std::string, Matrix> moments;
  for (const Set& set : sets) moments[set[0]->name];
  if (calibration.empty()) return moments;

  host::Settings settings = runtime.settings();
  settings.on_matmul_input = [&](const npl_op& op, std::span<const float> rows) {
    const auto found = moments.find(op.weights[0]->name);
    if (found == moments.end() || rows.empty()) return;
    const std::size_t width = op.inputs[0]->width;
    if (found->second.empty()) found->second = Matrix(width, width);
    add_gram(runtime.team(), found->second.view(),
             {const_cast<float*>(rows.data()), rows.size() / width, width, width, 1});
  };
  const host::Runtime watched(std::move(settings), [](std::string_view) {});
  Reporter silent;
  for (std::size_t i = 0; i < calibration.size(); ++i) {
    recipe.run_sample(watched, half, calibration[i], silent);
    reporter.progress("calibrating", static_cast<double>(i + 1), static_cast<double>(calibration.size()));
  }
  return moments;
}

void round_set(const host::Runtime& runtime, const Set& set, const Matrix& moments, const Codebooks& codebooks,
               QuantizedTensors& file) {
  std::size_t most_rows = 0;
  for (const npl_weight* matrix : set) most_rows = std::max<std::size_t>(most_rows, matrix->rows);
  const std::vector<float> even(most_rows, 1);
  std::vector<WeightedMatrix> matrices;
  for (const npl_weight* matrix : set) matrices.push_back({matrix, even});

  InputSpace space(runtime, matrices, moments);
  for (const npl_weight* matrix : set) {
    file.replace(round_matrix(runtime.team(), {*matrix, space, *codebooks.at(matrix->name)}));
  }
  file.keep(std::move(space.tensors));
}

}  // namespace

QuantizedTensors quantize_encoder_weights(const host::Runtime& runtime, const EncoderRecipe& recipe,
                                          const cact::Reader& half, std::span<const Path> calibration,
                                          const Options& options, Reporter& reporter) {
  const std::vector<cact::Builder> graphs = recipe.graphs([&](const std::string& name) { return half.find(name); });
  const std::vector<Set> sets = find_sets(recipe, graphs);
  const Codebooks codebooks = choose_codebooks(recipe, half, sets, options);

  QuantizedTensors file;
  for (std::size_t begin = 0, end = 0; begin < sets.size(); begin = end) {
    for (std::size_t size = 0; end < sets.size() && size < kMomentsAtOnce; ++end) {
      size += std::size_t{sets[end][0]->columns} * sets[end][0]->columns;
    }
    const auto moments =
        measure_inputs(runtime, recipe, half, std::span(sets).subspan(begin, end - begin), calibration, reporter);
    for (std::size_t i = begin; i < end; ++i) {
      round_set(runtime, sets[i], moments.at(sets[i][0]->name), codebooks, file);
      half.release_pages();
      reporter.progress("rounding", static_cast<double>(i + 1), static_cast<double>(sets.size()));
    }
  }
  return file;
}

}  // namespace nopal::convert
