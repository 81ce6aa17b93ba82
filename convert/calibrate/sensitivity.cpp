#include "convert/calibrate/sensitivity.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <string_view>

#include "convert/calibrate/backward.h"
#include "convert/calibrate/experts.h"
#include "convert/calibrate/spill.h"
#include "support/json.h"

namespace nopal::convert {
namespace {

constexpr std::string_view kStage = "measuring sensitivity";
// The logits of a batch are its largest tensor.
constexpr std::size_t kMaxBatchLogits = 52 << 20;

struct Layer {
  std::size_t begin;
  std::size_t end;
  std::vector<std::vector<Spill::Handle>> inputs;  // for each batch, the live tensors
};

std::vector<Layer> find_layers(std::span<const kit::Op> ops) {
  std::vector<Layer> layers;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    if (i == 0 || std::string_view(ops[i]->layer) != ops[i - 1]->layer) layers.push_back({i, i});
    ++layers.back().end;
  }
  return layers;
}

// The gradients of a matrix that widens its input are nearly uncorrelated, and too many to estimate a block from.
OutputMoments empty_moments(const npl_op& matmul) {
  const npl_weight& matrix = *matmul.weights[0];
  OutputMoments moments{std::vector<float>(matrix.rows)};
  if (matmul.kind == NPL_OP_MATMUL && matrix.rows <= 2 * matrix.columns) {
    for (const RowBlock block : row_blocks(matrix.rows)) moments.blocks.emplace_back(block.count, block.count);
  }
  return moments;
}

class SensitivityEstimator {
 public:
  // NOLINTNEXTLINE(bugprone-random-generator-seed): conversions must be repeatable
  SensitivityEstimator(const host::Runtime& runtime, const language::ModelFile& source, Windows windows,
                       const Path& folder, cact::Writer& results)
      : runtime_(runtime),
        team_(runtime.team()),
        source_(source),
        network_(source.family(), source.lookup(), NPL_F16),
        layers_(find_layers(network_.graph.ops())),
        batches_(batches_of(windows, kMaxBatchLogits / source.family().vocabulary)),
        share_(1 / static_cast<float>(token_count(windows))),
        spill_(folder),
        results_(results),
        gradients_(batches_.size()) {}

  // Returns the costs.
  Json run(Reporter& reporter) {
    // Going back through a layer takes about four times as long as going forward.
    const auto steps = static_cast<double>(5 * layers_.size());
    double done = 0;
    std::vector<std::vector<Matrix>> live(batches_.size());
    for (std::size_t batch = 0; batch < batches_.size(); ++batch)
      live[batch] = inputs_for(network_.graph, batches_[batch]);
    for (Layer& layer : layers_) {
      go_forward(layer, live);
      source_.reader().release_pages();
      reporter.progress(kStage, done += 1, steps);
    }
    for (std::size_t layer = layers_.size(); layer-- > 0;) {
      go_back(layers_[layer]);
      source_.reader().release_pages();
      reporter.progress(kStage, done += 4, steps);
    }
    for (const auto& [name, weights] : row_weights_) add_matrix(results_, name + "/row_weights", 1, weights);
    return costs_;
  }

 private:
  struct GroupMoments {
    Group group;
    Matrix inputs;
    std::vector<OutputMoments> outputs;
  };

  struct Lookups {
    Matrix moments;
    std::vector<float> frequencies;
  };

  void go_forward(Layer& layer, std::vector<std::vector<Matrix>>& live) {
    for (const std::vector<Matrix>& tensors : live) {
      auto& handles = layer.inputs.emplace_back();
      for (const Matrix& tensor : tensors) handles.push_back(spill_.put(tensor));
    }
    if (&layer == &layers_.back()) return;
    Segment segment(runtime_, network_.graph, layer.begin, layer.end, live_tensors(network_.graph, layer.end));
    for (std::size_t batch = 0; batch < batches_.size(); ++batch)
      live[batch] = segment.run(batches_[batch], std::move(live[batch]));
  }

  void go_back(const Layer& layer) {
    const std::vector<kit::Op> ops = ops_between(network_.graph, layer.begin, layer.end);
    const std::vector<kit::Tensor> inputs = live_tensors(network_.graph, layer.begin);
    std::vector<kit::Tensor> taps = inputs;
    for (const kit::Op op : ops) taps.insert(taps.end(), op->outputs, op->outputs + op->output_count);
    Segment segment(runtime_, network_.graph, layer.begin, layer.end, taps);

    std::vector<GroupMoments> groups;
    for (Group& group : find_groups(network_.graph)) {
      if (group.cut < layer.begin || group.cut >= layer.end) continue;
      GroupMoments& moments = groups.emplace_back(GroupMoments{group, Matrix(group.columns(), group.columns())});
      for (const kit::Op matmul : group.matmuls) moments.outputs.push_back(empty_moments(*matmul));
    }

    for (std::size_t batch = 0; batch < batches_.size(); ++batch) {
      std::vector<Matrix> tensors;
      for (const Spill::Handle& handle : layer.inputs[batch]) tensors.push_back(spill_.get(handle));
      tensors = segment.run(batches_[batch], std::move(tensors));
      Activations values;
      for (std::size_t i = 0; i < taps.size(); ++i) values[taps[i]] = std::move(tensors[i]);
      Activations& gradients = gradients_[batch];
      if (&layer == &layers_.back())
        gradients[network_.logits] = draw_gradient(batches_[batch], std::move(values[network_.logits]));
      run_backward(team_, ops, batches_[batch], values, gradients);
      for (GroupMoments& group : groups) accumulate(group, values, gradients);
      for (const kit::Op op : ops) {
        if (op->kind == NPL_OP_EMBED) accumulate_table(*op, joined(batches_[batch]), gradients.at(op->outputs[0]));
      }
      std::erase_if(gradients, [&](const auto& entry) { return index_of(inputs, entry.first) == inputs.size(); });
    }

    for (GroupMoments& group : groups) conclude(group);
    for (const kit::Op op : ops) {
      if (op->kind == NPL_OP_EMBED) conclude_table(*op->weights[0]);
    }
  }

  Matrix draw_gradient(Windows batch, Matrix logits) {
    const Window window = joined(batch);
    std::vector<float> draws(logits.rows());
    for (float& draw : draws) draw = static_cast<float>(random_() >> 40) * 0x1p-24F;
    parallel(team_, logits.rows(), [&](std::size_t t) {
      softmax({logits[t], logits.columns()});
      std::size_t token = 0;
      for (double rest = draws[t]; token + 1 < logits.columns() && (rest -= logits[t][token]) >= 0;) ++token;
      logits[t][token] -= 1;
      if (window.image_rows.contains(t)) std::fill_n(logits[t], logits.columns(), 0.0F);
    });
    return logits;
  }

  // All the rows of all the experts count alike, so one that the text missed is not taken to be unimportant.
  void accumulate_experts(GroupMoments& moments, const Activations& values, const Activations& gradients) {
    const Matrix& all = values.at(moments.group.input);
    const Matrix x = by_slot(all, moments.group.columns());
    add_gram(team_, moments.inputs.view(), weighted_rows(x, {0, x.rows()}, token_weights(x, kMaxInputWeight)).view(),
             share_ * static_cast<float>(all.rows()) / static_cast<float>(x.rows()));
    for (std::size_t m = 0; m < moments.outputs.size(); ++m) {
      const std::span<const float> g = gradients.at(moments.group.matmuls[m]->outputs[0]).values();
      std::vector<float>& diagonal = moments.outputs[m].diagonal;
      const double power = std::inner_product(g.begin(), g.end(), g.begin(), 0.0);
      for (float& weight : diagonal)
        weight += share_ * static_cast<float>(power / static_cast<double>(diagonal.size()));
    }
  }

  void accumulate(GroupMoments& moments, const Activations& values, const Activations& gradients) {
    if (moments.group.has_experts()) return accumulate_experts(moments, values, gradients);
    const Matrix& x = values.at(moments.group.input);
    add_gram(team_, moments.inputs.view(), weighted_rows(x, {0, x.rows()}, token_weights(x, kMaxInputWeight)).view(),
             share_);
    for (std::size_t m = 0; m < moments.outputs.size(); ++m) {
      const Matrix& g = gradients.at(moments.group.matmuls[m]->outputs[0]);
      OutputMoments& outputs = moments.outputs[m];
      for (std::size_t t = 0; t < g.rows(); ++t) {
        for (std::size_t i = 0; i < g.columns(); ++i) outputs.diagonal[i] += share_ * g[t][i] * g[t][i];
      }
      if (outputs.blocks.empty()) continue;
      const std::vector<RowBlock> blocks = row_blocks(g.columns());
      const Matrix clipped = weighted_rows(g, {0, g.rows()}, token_weights(g, kMaxGradientWeight));
      for (std::size_t b = 0; b < outputs.blocks.size(); ++b) {
        add_gram(team_, outputs.blocks[b].view(), clipped.view().column_range(blocks[b].first, blocks[b].count),
                 share_);
      }
    }
  }

  void accumulate_table(const npl_op& op, const Window& window, const Matrix& gradient) {
    Lookups& lookups = lookups_[op.weights[0]];
    if (lookups.moments.empty())
      lookups = {Matrix(gradient.columns(), gradient.columns()), std::vector<float>(op.weights[0]->rows)};
    add_gram(team_, lookups.moments.view(), gradient.view(), share_);
    for (std::size_t t = 0; t < window.size(); ++t) {
      if (!window.image_rows.contains(t)) lookups.frequencies[window.tokens[t]] += share_;
    }
  }

  void conclude(GroupMoments& moments) {
    std::vector<WeightedMatrix> matrices;
    matrices.reserve(moments.outputs.size());
    for (std::size_t m = 0; m < moments.outputs.size(); ++m)
      matrices.push_back({moments.group.matmuls[m]->weights[0], moments.outputs[m].diagonal});
    if (moments.group.cut >= layers_.back().begin) head_moments_ = moments.inputs;
    const InputSpace space(runtime_, matrices, std::move(moments.inputs));
    for (std::size_t m = 0; m < matrices.size(); ++m) {
      const std::string name = matrices[m].matrix->name;
      const std::vector<Factor> factors = factorise_outputs(team_, moments.outputs[m]);
      costs_[name] = cost_of(matrices[m], space, factors);
      row_weights_[name] = moments.outputs[m].diagonal;
      for (std::size_t b = 0; b < factors.size(); ++b) {
        add_matrix(results_, fmt::format("{}/factor.{}", name, b), factors[b].upper);
        add_matrix(results_, fmt::format("{}/order.{}", name, b), 1,
                   std::vector<float>(factors[b].order.begin(), factors[b].order.end()));
      }
    }
  }

  // An embedding row's error is multiplied directly by the gradient, so the gradient's moments take the place of H. If
  // the head is tied to the embedding, the two losses add, and both weight a row roughly by its token's frequency.
  void conclude_table(const npl_weight& table) {
    std::vector<float>& row_weights = row_weights_[table.name];
    const float head_weight = std::accumulate(row_weights.begin(), row_weights.end(), 0.0F);
    Lookups& lookups = lookups_.at(&table);
    row_weights = std::move(lookups.frequencies);
    if (head_weight > 0) add_scaled(lookups.moments[0], head_weight, head_moments_[0], head_moments_.values().size());
    const WeightedMatrix matrix{&table, row_weights};
    costs_[table.name] = cost_of(matrix, InputSpace(runtime_, {&matrix, 1}, lookups.moments), {});
    add_matrix(results_, std::string(table.name) + "/input_moments", lookups.moments);
  }

  double cost_of(const WeightedMatrix& matrix, const InputSpace& space, std::span<const Factor> factors) const {
    const std::size_t width = matrix.matrix->columns;
    // A sample of n tokens makes the i-th pivot look (n - i) / n of its true size.
    double input_cost = 0;
    for (std::size_t i = 0; i < width; ++i)
      input_cost += space.factor.cost(i) / std::max(0.25, 1 - static_cast<double>(i) * share_);

    const std::vector<RowBlock> blocks = row_blocks(matrix.matrix->rows);
    std::vector<double> block_costs(blocks.size());
    parallel(team_, blocks.size(), [&](std::size_t b) {
      const Matrix rows = space.rotator.weights(read_rows(*matrix.matrix, blocks[b]).view());
      for (std::size_t i = 0; i < rows.rows(); ++i) {
        const float* row = rows[factors.empty() ? i : factors[b].order[i]];
        const double weight = factors.empty() ? matrix.row_weights[blocks[b].first + i] : factors[b].cost(i);
        block_costs[b] += weight * dot(row, row, width) / static_cast<double>(width);
      }
    });
    return input_cost * std::accumulate(block_costs.begin(), block_costs.end(), 0.0) / 2;
  }

  const host::Runtime& runtime_;
  host::ThreadTeam& team_;
  const language::ModelFile& source_;
  const language::Network network_;
  std::vector<Layer> layers_;
  std::vector<Windows> batches_;
  float share_;  // of one token
  Spill spill_;
  cact::Writer& results_;
  std::vector<Activations> gradients_;  // for each batch, at the boundary that the pass has reached
  std::mt19937_64 random_;
  Matrix head_moments_;
  std::map<const npl_weight*, Lookups> lookups_;
  std::map<std::string, std::vector<float>> row_weights_;
  Json costs_;
};

}  // namespace

Sensitivities::Sensitivities(const host::Runtime& runtime, const language::ModelFile& source, Windows windows,
                             const Path& temporary_folder, const Checkpoints& checkpoints, Reporter& reporter)
    : file_(checkpoints.find_or_save("sensitivities", [&](cact::Writer& writer) {
        return SensitivityEstimator(runtime, source, windows, temporary_folder, writer).run(reporter);
      })) {}

double Sensitivities::cost(const std::string& name) const {
  const Json& cost = file_->metadata().at(name);
  return cost.is_number() ? cost.get<double>() : NAN;
}

std::span<const float> Sensitivities::row_weights(const std::string& name) const {
  const View weights = find_matrix(*file_, name + "/row_weights");
  return {weights.data, weights.columns};
}

std::vector<Factor> Sensitivities::output_factors(const std::string& name) const {
  std::vector<Factor> factors;
  for (std::size_t b = 0;; ++b) {
    const View order = find_matrix(*file_, fmt::format("{}/order.{}", name, b));
    if (order.rows == 0) break;
    factors.push_back(
        {{order.data, order.data + order.columns}, Matrix(find_matrix(*file_, fmt::format("{}/factor.{}", name, b)))});
  }
  file_->release_pages();
  return factors;
}

Matrix Sensitivities::input_moments(const std::string& name) const {
  return Matrix(find_matrix(*file_, name + "/input_moments"));
}

}  // namespace nopal::convert
