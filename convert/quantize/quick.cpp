#include "convert/quantize/quick.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "convert/calibrate/built_in_text.h"
#include "convert/calibrate/experts.h"
#include "convert/calibrate/statistics.h"
#include "convert/quantize/bit_widths.h"
#include "convert/quantize/low_rank_rounding.h"
#include "plugin-api/kit/experts.h"

namespace nopal::convert {
namespace {

// A block of this many rows stays in the cache while it is rotated and rounded.
constexpr std::size_t kRowsAtOnce = 96;
// The size of a matrix's columns is estimated from a sample of its rows.
constexpr std::size_t kSampledRows = 512;

// What rounding a matrix costs, relative to the MLP's up projection. Measuring that takes a backward pass, so these are
// typical values from the thorough method's measurements. They depend on a matrix's role far more than on its size.
double typical_cost(std::string_view name, std::uint32_t layers) {
  const std::pair<std::string_view, double> kCosts[] = {{"q_proj", 0.2},
                                                        {"k_proj", 0.2},
                                                        {"v_proj", 1.2},
                                                        {"o_proj", 0.35},
                                                        {"self_attn.out_proj", 0.35},
                                                        {"gate_proj", 0.75},
                                                        {"feed_forward.w1", 0.75},
                                                        {"down_proj", 1.1},
                                                        {"feed_forward.w2", 1.1},
                                                        {"embed_tokens", 1.1 * layers},
                                                        {"lm_head", layers}};
  const auto* found =
      std::ranges::find_if(kCosts, [&](const auto& entry) { return name.find(entry.first) != std::string_view::npos; });
  return found != std::end(kCosts) ? found->second : 1;
}

class QuickQuantizer {
 public:
  QuickQuantizer(const host::Runtime& runtime, const LanguageSource& source, cact::Writer& writer)
      : runtime_(runtime),
        team_(runtime.team()),
        import_(source.tensors),
        writer_(writer),
        layers_(source.family.layers),
        source_(source.family, read_vectors(), NPL_F16),
        model_(source.family, [this](const std::string& name) { return find(name); }),
        windows_(built_in_windows(source.tokenizer, source.source, source.family.context)),
        exact_(runtime, source_.graph, {&windows_.back(), 1}),
        ranges_(team_),
        actual_(runtime, source_.graph, windows_, &ranges_) {}

  Quality run(double bits, Target target, Reporter& reporter) {
    // A token reads only a few of the experts, so by size alone all else would get up to 8 bits, and slow every token.
    // Counting their stack as often as it is larger than those few spends the bits by what a token reads.
    std::map<std::string, double> sparsities;
    for (const kit::Op op : source_.graph.ops()) {
      if (op->kind != NPL_OP_EXPERT_MATMUL) continue;
      const kit::ExpertShape shape(*op);
      sparsities[op->weights[0]->name] = static_cast<double>(shape.experts) / static_cast<double>(shape.slots);
    }
    const auto cost = [&](const npl_weight& matrix) {
      return typical_cost(matrix.name, layers_) * (sparsities.contains(matrix.name) ? sparsities[matrix.name] : 1);
    };
    codebooks_ = choose_codebooks(source_.graph, cost, bits, target);
    const std::vector<Group> groups = find_groups(source_.graph);
    for (std::size_t g = 0; g < groups.size(); ++g) {
      reporter.progress("quantizing", static_cast<double>(g), static_cast<double>(groups.size()));
      look_up_embeddings(exact_, source_.graph, groups[g].cut, {&windows_.back(), 1});
      exact_.run_to(source_.graph, groups[g].cut);
      const language::Network network = model_.network();
      look_up_embeddings(actual_, network.graph, find_groups(network.graph)[g].cut, windows_);
      model_.advance(actual_, g);
      write_quantized();
      quantize_group(groups[g], g + 1 == groups.size());
    }
    reporter.progress("quantizing", 1, 1);

    // Both use the quantized head, since the source's would cost as much as all the rest of the check.
    const language::Network network = model_.network();
    const std::size_t tokens = windows_.back().size();
    const View actual = actual_.live()[0].view();
    const Quality quality =
        compare_predictions(runtime_, windows_.back(), {network, exact_.live()[0].view()},
                            {network, actual.row_range(actual.rows - tokens, tokens), &ranges_}, reporter);
    writer_.add(*ranges_.blob(language::kComponent));
    write_quantized();
    for (const npl_weight* table : embedding_tables(source_.graph)) {
      if (find(table->name)->rotation_scales == nullptr) quantize_table(*table);
    }
    return quality;
  }

 private:
  // A matrix has only its shape here, and its rotation once it is written.
  struct Entry {
    const TensorImport::RequiredTensor* source;
    cact::Tensor tensor;
    std::unique_ptr<cact::OwnedTensor> values;
  };

  cact::TensorLookup read_vectors() {
    for (const TensorImport::RequiredTensor& required : import_.required()) {
      Entry& entry = entries_[required.name] = {&required, cact::describe(required.name.c_str(), required.shape(), {})};
      if (required.is_matrix) continue;
      entry.values = import_.read_floats(required);
      writer_.add(entry.tensor = *entry.values);
    }
    return [this](const std::string& name) { return find(name); };
  }

  const cact::Tensor* find(const std::string& name) const {
    const auto found = entries_.find(name);
    return found == entries_.end() ? nullptr : &found->second.tensor;
  }

  Matrix read_block(const npl_weight& matrix, RowBlock block) const {
    Matrix rows(block.count, matrix.columns);
    import_.read_rows(*entries_.at(matrix.name).source, block.first, rows.values());
    return rows;
  }

  // A table is never in memory whole, so its rows come straight from the source.
  void look_up_embeddings(PausedRun& run, const kit::Graph& graph, std::size_t end, Windows windows) const {
    for (std::size_t i = run.next_op(); i < end; ++i) {
      if (graph.ops()[i]->kind != NPL_OP_EMBED) continue;
      const npl_weight& table = *graph.ops()[i]->weights[0];
      Matrix rows(token_count(windows), table.columns);
      std::size_t row = 0;
      for (const Window& window : windows) {
        for (const text::Token token : window.tokens)
          import_.read_rows(*entries_.at(table.name).source, token, {rows[row++], table.columns});
      }
      run.run_to(graph, i);
      run.skip(graph, std::move(rows));
    }
  }

  void write_quantized() {
    for (auto& [name, tensor] : model_.take_tensors()) {
      writer_.add(*tensor);
      Entry& entry = entries_[name];
      entry.tensor.rotation_scales = tensor->rotation_scales;
      entry.tensor.rotation_mix = tensor->rotation_mix;
      if (entry.source != nullptr) continue;
      entry.tensor = *tensor;  // key scales, which the graph goes on reading
      entry.values = std::move(tensor);
    }
  }

  // Each row counts alike, because a large row usually feeds a channel that something later makes small.
  void add_column_powers(const npl_weight& matrix, std::span<float> powers) const {
    const std::size_t count = std::min<std::size_t>(kSampledRows, matrix.rows);
    const double share = typical_cost(matrix.name, layers_) / static_cast<double>(count);
    for (std::size_t i = 0; i < count; ++i) {
      Matrix row = read_block(matrix, {i * matrix.rows / count, 1});
      const float power = dot(row[0], row[0], matrix.columns);
      for (float& value : row.values()) value *= value;
      if (power > 1e-20F) add_scaled(powers.data(), static_cast<float>(share / power), row[0], matrix.columns);
    }
  }

  void quantize_group(const Group& group, bool is_head) {
    const Matrix all =
        by_slot(actual_.live()[index_of(live_tensors(source_.graph, group.cut), group.input)], group.columns());
    const std::size_t held_out = windows_.back().size() * group.input->width / group.columns();
    const Matrix x = weighted_rows(all, {0, all.rows() - held_out}, token_weights(all, kMaxInputWeight));
    if (!std::isfinite(largest_magnitude(all.values())))
      fail(ErrorKind::kBadFile, "the model's outputs are not finite numbers, so it cannot be converted");
    std::vector<float> input_powers(x.columns()), column_powers(x.columns());
    for (std::size_t t = 0; t < x.rows(); ++t) {
      for (std::size_t c = 0; c < x.columns(); ++c) input_powers[c] += x[t][c] * x[t][c];
    }
    for (const kit::Op op : group.matmuls) add_column_powers(*op->weights[0], column_powers);
    RotationTensors rotation = choose_rotation(group.matmuls[0]->weights[0]->name, input_powers, column_powers);
    const Rotator rotator(runtime_, rotation.scales->weight, rotation.mix->weight);
    const float input_max = rotator.largest_input(team_, all);
    const LowRankRounder rounder(team_, rotator.inputs(x.view()));

    for (const kit::Op op : group.matmuls) {
      const Matrix& input = exact_.value(source_.graph, group.input);
      Matrix output(is_head ? 0 : input.rows(), op->outputs[0]->width);
      std::optional<Routing> routing;
      if (group.has_experts()) routing.emplace(*op, exact_.value(source_.graph, op->inputs[1]));
      for (std::size_t t = 0; op->weight_count > 1 && t < output.rows(); ++t)
        std::copy_n(kit::floats(op->weights[1]), output.columns(), output[t]);
      const auto multiply = [&](RowBlock block, const Matrix& rows) {
        if (routing) return routing->multiply(team_, input, block, rows, output);
        add_product(team_, output.view().column_range(block.first, block.count), input.view(),
                    rows.view().transposed());
      };
      quantize_matrix(*op->weights[0], rotation, rotator, rounder, multiply).weight.input_max = input_max;
      if (!is_head) exact_.skip(source_.graph, std::move(output));
    }
    model_.keep(std::move(rotation));
  }

  void quantize_table(const npl_weight& table) {
    const std::vector<float> ones(table.columns, 1);
    RotationTensors rotation = choose_rotation(table.name, ones, ones);
    const Rotator rotator(runtime_, rotation.scales->weight, rotation.mix->weight);
    quantize_matrix(table, rotation, rotator, {team_, Matrix(0, table.columns)},
                    [](RowBlock /*block*/, const Matrix& /*rows*/) {});
    write_quantized();
    model_.keep(std::move(rotation));
  }

  // `visit` sees each block of the source's rows, on any thread.
  cact::OwnedTensor& quantize_matrix(const npl_weight& matrix, const RotationTensors& rotation, const Rotator& rotator,
                                     const LowRankRounder& rounder,
                                     const std::function<void(RowBlock, const Matrix&)>& visit) {
    const Codebook& codebook = *codebooks_.at(matrix.name);
    model_.replace(codebook.new_matrix(matrix, rotation));
    cact::OwnedTensor& result = *model_.rounded(matrix.name);
    const std::vector<RowBlock> blocks = row_blocks(matrix.rows, kRowsAtOnce);
    parallel(team_, blocks.size(), [&](std::size_t b) {
      const Matrix rows = read_block(matrix, blocks[b]);
      visit(blocks[b], rows);
      rounder.round(rotator.weights(rows.view()), blocks[b].first, codebook, result);
    });
    return result;
  }

  const host::Runtime& runtime_;
  host::ThreadTeam& team_;
  const TensorImport& import_;
  cact::Writer& writer_;
  std::uint32_t layers_;
  std::map<std::string, Entry> entries_;
  const language::Network source_;
  QuantizedModel model_;
  Codebooks codebooks_;
  const std::vector<Window> windows_;  // the last is held out for the quality check
  PausedRun exact_;                    // of the source, on that window
  RangeRecorder ranges_;
  PausedRun actual_;  // of the model as quantized so far, on them all
};

}  // namespace

double default_quick_bits(std::int64_t parameters) { return parameters < 1'000'000'000 ? 5.3 : 4.85; }

Quality quantize_quickly(const host::Runtime& runtime, const LanguageSource& source, double bits, Target target,
                         cact::Writer& writer, Reporter& reporter) {
  source.tensors.warn_if_quantized(reporter);
  return QuickQuantizer(runtime, source, writer).run(bits, target, reporter);
}

}  // namespace nopal::convert
