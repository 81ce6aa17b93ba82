#include "convert/quantize/quantize.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "convert/calibrate/built_in_text.h"
#include "convert/calibrate/experts.h"
#include "convert/calibrate/sensitivity.h"
#include "convert/quantize/bit_widths.h"
#include "convert/quantize/rounding.h"
#include "plugin-api/kit/layout.h"
#include "support/error.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

// Sensitivity needs fewer tokens than rounding, and each costs five times as much.
constexpr std::size_t kSensitivityWindows = 12, kSensitivityTokens = 256;
constexpr std::size_t kTokensAtOnce = 2048;
constexpr std::chrono::seconds kCheckpointInterval(20);

std::vector<Window> sensitivity_sample(Windows calibration) {
  const std::size_t count = std::min(kSensitivityWindows, calibration.size());
  std::vector<Window> sample;
  for (std::size_t i = 0; i < count; ++i) {
    sample.emplace_back(calibration[i * calibration.size() / count]).cut_to(kSensitivityTokens);
  }
  return sample;
}

// Runs the calibration text through the source and the quantized model side by side, so that each group of matrices is
// quantized for the inputs that it will really get.
class SequentialQuantizer {
 public:
  SequentialQuantizer(const host::Runtime& runtime, const language::ModelFile& half, QuantizedModel& model,
                      Windows windows, const Sensitivities& sensitivities, const Codebooks& codebooks,
                      const Checkpoints& checkpoints)
      : runtime_(runtime),
        team_(runtime.team()),
        half_(half),
        model_(model),
        sensitivities_(sensitivities),
        codebooks_(codebooks),
        checkpoints_(checkpoints),
        source_(half.family(), half.lookup(), NPL_F16),
        exact_(runtime, source_.graph, windows),
        actual_(exact_) {}

  void run(Reporter& reporter) {
    const std::size_t first = restore();
    if (first == 0) round_tables();
    const std::vector<Group> groups = find_groups(source_.graph);
    auto saved_at = std::chrono::steady_clock::now();
    for (std::size_t g = first; g < groups.size(); ++g) {
      exact_.run_to(source_.graph, groups[g].cut);
      model_.advance(actual_, g);
      round_group(groups[g]);
      half_.reader().release_pages();
      // The head changes a tied table, which an earlier checkpoint holds, so none comes after it.
      if (g + 1 == groups.size()) break;
      try {
        reporter.progress("rounding", static_cast<double>(g + 1), static_cast<double>(groups.size()));
      } catch (const Error&) {
        save(g + 1);
        throw;
      }
      // The MLP's wide activations would be slow to write.
      if (groups[g].input->width > groups[0].input->width ||
          std::chrono::steady_clock::now() - saved_at < kCheckpointInterval)
        continue;
      save(g + 1);
      saved_at = std::chrono::steady_clock::now();
    }
    reporter.progress("rounding", 1, 1);
  }

 private:
  struct Moments {
    Matrix inputs;
    std::vector<Correction> corrections;
  };

  // The matrices that were rounded since the last checkpoint get a file, which names the one before it.
  void save(std::size_t next_group) {
    checkpoints_.save(fmt::format("matrices.{}", next_group), [&](cact::Writer& writer) {
      model_.save_new(writer);
      return Json{{"after", saved_group_}};
    });
    checkpoints_.save("runs", [&](cact::Writer& writer) {
      for (std::size_t i = 0; i < exact_.live().size(); ++i) {
        add_matrix(writer, fmt::format("exact.{}", i), exact_.live()[i]);
        add_matrix(writer, fmt::format("actual.{}", i), actual_.live()[i]);
      }
      return Json{{"next_group", next_group}};
    });
    saved_group_ = next_group;
  }

  // Returns the first group that is not rounded yet.
  std::size_t restore() {
    const std::unique_ptr<cact::Reader> runs = checkpoints_.find("runs");
    if (!runs) return 0;
    const std::size_t next_group = runs->metadata().at("next_group");
    std::vector<std::unique_ptr<cact::Reader>> parts;
    for (std::size_t group = next_group; group > 0; group = parts.back()->metadata().at("after")) {
      if (!parts.emplace_back(checkpoints_.find(fmt::format("matrices.{}", group)))) return 0;
    }
    for (const auto& part : parts) model_.load(*part);
    const auto restore_run = [&](PausedRun& run, const kit::Graph& graph, std::string_view name) {
      const std::size_t cut = find_groups(graph)[next_group - 1].cut;
      std::vector<Matrix> live(live_tensors(graph, cut).size());
      for (std::size_t i = 0; i < live.size(); ++i) live[i] = Matrix(find_matrix(*runs, fmt::format("{}.{}", name, i)));
      run.restore(cut, std::move(live));
    };
    restore_run(exact_, source_.graph, "exact");
    restore_run(actual_, model_.network().graph, "actual");
    return saved_group_ = next_group;
  }

  void round_tables() {
    for (const npl_weight* table : embedding_tables(source_.graph)) {
      const WeightedMatrix matrix{table, sensitivities_.row_weights(table->name)};
      InputSpace space(runtime_, {&matrix, 1}, sensitivities_.input_moments(table->name));
      model_.replace(round_matrix(team_, {*table, space, *codebooks_.at(table->name)}));
      model_.keep(std::move(space.tensors));
    }
  }

  void round_group(const Group& group) {
    const std::vector<kit::Tensor> live = live_tensors(source_.graph, group.cut);
    const Matrix& input = actual_.live()[index_of(live, group.input)];
    const Matrix slots = group.has_experts() ? by_slot(input, group.columns()) : Matrix();
    const Matrix& x = group.has_experts() ? slots : input;
    if (cact::OwnedTensor* tied = model_.rounded(group.matmuls[0]->weights[0]->name)) {
      tied->weight.input_max =
          Rotator(runtime_, tied->rotation_scales->weight, tied->rotation_mix->weight).largest_input(team_, x);
      return;
    }

    Moments moments = group.has_experts() ? measure_experts(x) : measure(group, live);
    std::vector<WeightedMatrix> matrices;
    matrices.reserve(group.matmuls.size());
    for (const kit::Op op : group.matmuls)
      matrices.push_back({op->weights[0], sensitivities_.row_weights(op->weights[0]->name)});
    InputSpace space(runtime_, matrices, std::move(moments.inputs));
    const float input_max = space.rotator.largest_input(team_, x);

    std::vector<std::unique_ptr<cact::OwnedTensor>> rounded(matrices.size());
    parallel(team_, matrices.size(), [&](std::size_t m) {
      const npl_weight& matrix = *matrices[m].matrix;
      const std::vector<Factor> factors = sensitivities_.output_factors(matrix.name);
      rounded[m] = round_matrix(
          team_, {matrix, space, *codebooks_.at(matrix.name), factors,
                  moments.corrections.empty() ? nullptr : &moments.corrections[m], matrices[m].row_weights});
      rounded[m]->weight.input_max = input_max;
    });
    for (auto& matrix : rounded) model_.replace(std::move(matrix));
    model_.keep(std::move(space.tensors));
  }

  // The residual stream, if the group is one matrix whose output is added to it; otherwise null.
  kit::Tensor residual_of(const Group& group, std::span<const kit::Tensor> live) const {
    const std::span ops = source_.graph.ops();
    if (group.matmuls.size() > 1 || group.cut + 1 == ops.size() || ops[group.cut + 1]->kind != NPL_OP_ADD)
      return nullptr;
    const std::span sum = kit::inputs(*ops[group.cut + 1]);
    const std::size_t own = index_of(sum, group.matmuls[0]->outputs[0]);
    return own < 2 && index_of(live, sum[1 - own]) < live.size() ? sum[1 - own] : nullptr;
  }

  // Experts get no correction, since each has too few tokens to fit one.
  Moments measure_experts(const Matrix& x) const {
    Moments moments{Matrix(x.columns(), x.columns())};
    const std::vector<float> weights = token_weights(x, kMaxInputWeight);
    for (const RowBlock rows : row_blocks(x.rows(), kTokensAtOnce))
      add_gram(team_, moments.inputs.view(), weighted_rows(x, rows, weights).view(), 1 / static_cast<float>(x.rows()));
    return moments;
  }

  Moments measure(const Group& group, std::span<const kit::Tensor> live) const {
    const std::size_t input = index_of(live, group.input), width = group.input->width,
                      tokens = actual_.live()[input].rows();
    const kit::Tensor residual = residual_of(group, live);
    const std::vector<float> weights = token_weights(actual_.live()[input], kMaxInputWeight);
    const float share = 1 / static_cast<float>(tokens);
    // The weighted rows of a tensor, less those of `subtracted` if there is one. Reused buffers save page faults.
    const auto weigh = [&](Matrix& buffer, RowBlock rows, const Matrix& tensor, const Matrix* subtracted) {
      parallel(team_, rows.count, [&](std::size_t r) {
        const std::size_t t = rows.first + r;
        std::copy_n(tensor[t], tensor.columns(), buffer[r]);
        if (subtracted != nullptr) add_scaled(buffer[r], -1, (*subtracted)[t], tensor.columns());
        scale({buffer[r], tensor.columns()}, weights[t]);
      });
      return buffer.view().row_range(0, rows.count);
    };
    const auto drift = [&](Matrix& buffer, RowBlock rows, std::size_t tensor) {
      return weigh(buffer, rows, exact_.live()[tensor], &actual_.live()[tensor]);
    };

    Moments moments{Matrix(width, width)};
    const auto two_halves = [&](std::size_t rows) { return Correction{Matrix(rows, width), Matrix(rows, width)}; };
    for (const kit::Op op : group.matmuls) moments.corrections.push_back(two_halves(op->weights[0]->rows));
    const npl_weight& first = *group.matmuls[0]->weights[0];
    const Matrix only_matrix = residual != nullptr ? read_rows(first, {0, first.rows}) : Matrix();
    const Correction drift_moments = two_halves(residual != nullptr ? 0 : width);
    const std::size_t parts = 2 * kit::ceil_div(tokens, 2 * kTokensAtOnce);
    const std::size_t max_rows = kit::ceil_div(tokens, parts);
    Matrix inputs(max_rows, width), input_drifts(max_rows, width),
        errors(max_rows, residual != nullptr ? residual->width : 0);
    for (std::size_t part = 0; part < parts; ++part) {
      const RowBlock rows{tokens * part / parts, tokens * (part + 1) / parts - tokens * part / parts};
      const View x = weigh(inputs, rows, actual_.live()[input], nullptr),
                 input_drift = drift(input_drifts, rows, input);
      add_gram(team_, moments.inputs.view(), x, share);
      if (residual != nullptr) {  // this matrix can also cancel the residual stream's error
        const View error = drift(errors, rows, index_of(live, residual));
        add_product(team_, error, input_drift, only_matrix.view().transposed());
        add_product(team_, moments.corrections[0][part % 2].view(), error.transposed(), x, share);
      } else {
        add_product(team_, drift_moments[part % 2].view(), input_drift.transposed(), x, share);
      }
    }
    for (std::size_t m = 0; residual == nullptr && m < group.matmuls.size(); ++m) {
      const npl_weight& matrix = *group.matmuls[m]->weights[0];
      for (const RowBlock block : row_blocks(matrix.rows)) {
        const Matrix rows = read_rows(matrix, block);
        for (std::size_t half = 0; half < 2; ++half) {
          add_product(team_, moments.corrections[m][half].view().row_range(block.first, block.count), rows.view(),
                      drift_moments[half].view());
        }
      }
    }
    return moments;
  }

  const host::Runtime& runtime_;
  host::ThreadTeam& team_;
  const language::ModelFile& half_;
  QuantizedModel& model_;
  const Sensitivities& sensitivities_;
  const Codebooks& codebooks_;
  const Checkpoints& checkpoints_;
  std::size_t saved_group_ = 0;  // the first group that the last checkpoint lacks
  const language::Network source_;
  PausedRun exact_;   // of the source
  PausedRun actual_;  // of the model as rounded so far
};

}  // namespace

QuantizedModel quantize_uncalibrated(const host::Runtime& runtime, const language::ModelFile& source, unsigned bits,
                                     Reporter& reporter) {
  const language::Network network(source.family(), source.lookup(), NPL_F16);
  std::vector<std::vector<WeightedMatrix>> sets;
  for (const npl_weight* table : embedding_tables(network.graph)) sets.push_back({{table}});
  for (const Group& group : find_groups(network.graph)) {
    auto& matrices = sets.emplace_back();
    for (const kit::Op op : group.matmuls) matrices.push_back({op->weights[0]});
  }

  const Codebook codebook(bits, Target::kCpu);
  QuantizedModel model(source.family(), source.lookup());
  for (std::size_t i = 0; i < sets.size(); ++i) {
    if (model.rounded(sets[i][0].matrix->name) == nullptr) {
      InputSpace space(runtime, sets[i], {});
      for (const WeightedMatrix& matrix : sets[i])
        model.replace(round_matrix(runtime.team(), {*matrix.matrix, space, codebook}));
      model.keep(std::move(space.tensors));
      source.reader().release_pages();
    }
    reporter.progress("drafting", static_cast<double>(i + 1), static_cast<double>(sets.size()));
  }
  // Key scales let it keep an int8 KV cache, which decodes much faster.
  const Window prose = built_in_prose(source.tokenizer(), source.family().context);
  PausedRun run(runtime, network.graph, {&prose, 1});
  model.advance(run, find_groups(network.graph).size() - 1);
  return model;
}

void record_ranges(const host::Runtime& runtime, const QuantizedModel& model, Windows calibration,
                   RangeRecorder& ranges, Reporter& reporter) {
  const language::Network network = model.network();
  const std::vector<Window> sample = sensitivity_sample(calibration);
  for (std::size_t i = 0; i < sample.size(); ++i) {
    PausedRun(runtime, network.graph, {&sample[i], 1}, &ranges)
        .run_to(network.graph, find_groups(network.graph).back().cut);
    reporter.progress("measuring ranges", static_cast<double>(i + 1), static_cast<double>(sample.size()));
  }
}

QuantizedModel quantize(const host::Runtime& runtime, const language::ModelFile& source, Windows calibration,
                        const Options& options, const Path& temporary_folder, const Checkpoints& checkpoints,
                        Reporter& reporter) {
  const Sensitivities sensitivities(runtime, source, sensitivity_sample(calibration), temporary_folder, checkpoints,
                                    reporter);
  const language::Network network(source.family(), source.lookup(), NPL_F16);
  const auto cost = [&](const npl_weight& matrix) { return sensitivities.cost(matrix.name); };
  const double bits = options.bits ? *options.bits : choose_bits(network.graph, cost, options.target);
  const Codebooks codebooks = choose_codebooks(network.graph, cost, bits, options.target);
  QuantizedModel model(source.family(), source.lookup());
  SequentialQuantizer(runtime, source, model, calibration, sensitivities, codebooks, checkpoints).run(reporter);
  return model;
}

}  // namespace nopal::convert
