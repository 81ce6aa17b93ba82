#include "models/language/families/kv_cache.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "plugin-api/kit/weights.h"
#include "support/error.h"

namespace nopal::language {
namespace {

// A rotated input is nearly Gaussian, and calibration's largest value lies about six deviations out. Trained weights
// line up with their inputs, which makes the outputs about twice as large as chance would.
constexpr double kDeviationsToInputMax = 6.0 / 2;
// The largest of one key's values lies about this many deviations out.
constexpr double kDeviationsToKeyPeak = 2;

using Powers = std::vector<double>;

// Null for an input of the graph.
kit::Op producer_of(std::span<const kit::Op> ops, kit::Tensor tensor) {
  const auto found = std::find_if(ops.rbegin(), ops.rend(),
                                  [&](kit::Op op) { return op->output_count > 0 && op->outputs[0] == tensor; });
  return found == ops.rend() ? nullptr : *found;
}

double mean_of(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// All the rows of a matrix use its levels alike, so one row's norm and the row scales give every row's norm.
Powers output_powers(const npl_op& matmul) {
  const npl_weight& matrix = *matmul.weights[0];
  const std::span scales(matrix.row_scales, matrix.rows);
  const auto largest = std::ranges::max_element(scales);
  std::vector<float> row(matrix.columns);
  kit::read_row(matrix, largest - scales.begin(), row.data());
  const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
  const double unit = *largest > 0 ? norm / *largest * matrix.input_max / kDeviationsToInputMax : 0;
  Powers powers(matrix.rows);
  for (std::size_t i = 0; i < powers.size(); ++i) {
    const double bias = matmul.weight_count > 1 ? kit::floats(matmul.weights[1])[i] : 0;
    powers[i] = unit * scales[i] * unit * scales[i] + bias * bias;
  }
  return powers;
}

// An estimate of each channel's mean square.
Powers channel_powers(std::span<const kit::Op> ops, kit::Tensor tensor) {
  const kit::Op op = producer_of(ops, tensor);
  if (op != nullptr && op->kind == NPL_OP_MATMUL && kit::is_quantized(op->weights[0]->type)) return output_powers(*op);
  if (op != nullptr && (op->kind == NPL_OP_ROPE || op->kind == NPL_OP_PICK)) return channel_powers(ops, op->inputs[0]);
  if (op == nullptr || op->kind != NPL_OP_RMS_NORM)
    return Powers(tensor->width, 1);  // NOLINT(modernize-return-braced-init-list)
  Powers powers = channel_powers(ops, op->inputs[0]);
  const std::span gain(kit::floats(op->weights[0]), op->weights[0]->columns);
  for (std::size_t first = 0; first < powers.size(); first += gain.size()) {
    const std::span run = std::span(powers).subspan(first, gain.size());
    const double mean = mean_of(run) + 1e-30;
    for (std::size_t i = 0; i < run.size(); ++i) run[i] *= gain[i] * gain[i] / mean;
  }
  return powers;
}

double estimate_score_error(const kit::Graph& graph, std::size_t store) {
  const npl_op& attention = attention_after(graph, store);
  const std::span ops = graph.ops().first(std::ranges::find(graph.ops(), &attention) - graph.ops().begin());
  const Powers keys = channel_powers(ops, ops[store]->inputs[0]), queries = channel_powers(ops, attention.inputs[0]);
  const std::size_t heads = attention.state->heads, width = attention.state->width, group = queries.size() / heads;
  double total = 0;
  for (std::size_t head = 0; head < heads; ++head) {
    const double peak =
        std::ranges::max(std::span(keys).subspan(head * width, width)) * kDeviationsToKeyPeak * kDeviationsToKeyPeak;
    total += std::pow(
        score_error(attention, mean_of(std::span(queries).subspan(head * group, group)) * static_cast<double>(width),
                    peak),
        2);
  }
  return std::sqrt(total / static_cast<double>(heads));
}

}  // namespace

// Rounding to a step of peak / 127 adds a twelfth of the step's square to each channel.
double score_error(const npl_op& attention, double query_power, double key_peak_power) {
  return kit::parameters<npl_attention>(attention).scale * std::sqrt(query_power * key_peak_power / 12) / 127;
}

std::string key_scales_name(std::string_view layer) {
  return fmt::format("model.layers.{}.self_attn.key_scales", layer);
}

std::vector<float> query_scales(const npl_weight& key_scales, const npl_state& cache, std::uint32_t width) {
  if (width % (cache.heads * cache.width) != 0)
    fail(ErrorKind::kBadFile, "the model's query heads are not a multiple of its {} key heads", cache.heads);
  const std::uint32_t group = width / cache.heads;
  std::vector<float> inverses(width);
  for (std::uint32_t i = 0; i < width; ++i)
    inverses[i] = 1 / kit::floats(&key_scales)[i / group * cache.width + i % cache.width];
  return inverses;
}

const npl_op& attention_after(const kit::Graph& graph, std::size_t store) {
  return **std::ranges::find(graph.ops().subspan(store), std::uint32_t{NPL_OP_ATTENTION}, &npl_op::kind);
}

void choose_cache_types(kit::Graph& graph, bool were_measured) {
  const std::span ops = graph.ops();
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (ops[i]->kind != NPL_OP_STORE_KV || ops[i]->state->type != NPL_I8) continue;
    const bool is_safe =
        were_measured ? ops[i - 1]->kind == NPL_OP_AFFINE : estimate_score_error(graph, i) <= kMaxScoreError;
    if (!is_safe) graph.set_state_type(ops[i]->state->id, NPL_F16);
  }
}

}  // namespace nopal::language
