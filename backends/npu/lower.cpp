#include "backends/npu/lower.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <stdexcept>
#include <tuple>

#include "backends/npu/formulas.h"
#include "plugin-api/kit/bindings.h"

namespace nopal::npu {
namespace {

using kit::Tensor;

// The residual stream and the values added to it are scaled by this, so that they can reach a million in half
// precision. Linear ops preserve the scale, and a norm removes it.
constexpr float kHeadroom = 1.0F / 16;

// A value that holds its tensor times `scale`, a power of two.
struct Scaled {
  Id id;
  float scale = 1;
};

// Integers span this many times the largest value that calibration saw, since other input may go further.
constexpr float kMaxMargin = 4, kMinMargin = 2;
// They span at most this many times an ordinary row's values. The rounding error is then about that of the CPU's int8.
constexpr float kMaxSpread = 1024;

// The magnitude that 16-bit integers should span for a tensor, or 0 if they cannot hold it.
float integer_limit(Tensor tensor) {
  if (!NPL_HAS(tensor, npl_tensor, typical)) return 0;
  const float peak = std::max(tensor->high, -tensor->low);
  const float limit = std::min(kMaxMargin * peak, tensor->typical > 0 ? kMaxSpread * tensor->typical : INFINITY);
  return limit >= kMinMargin * peak ? limit : 0;
}

class Lowering {
 public:
  Lowering(const npl_span& span, const Bucket& bucket, const npl_ext_weights& expander, Builder& graph)
      : span_(span), bucket_(bucket), expander_(expander), graph_(graph) {}

  Ports run() {
    for (const kit::Op op : std::span(span_.ops, span_.op_count)) {
      if (op->kind == NPL_OP_STORE_KV) {
        store(*op);
      } else {
        tensors_[op->outputs[0]] = op->kind == NPL_OP_EMBED ? embed(*op) : compute(*op);
      }
    }
    for (const Tensor tensor : std::span(span_.outputs, span_.output_count)) ports_.results.push_back(result(tensor));
    return std::move(ports_);
  }

 private:
  Id feed(Feed feed, Shape shape) {
    if (feed.kind == Feed::kPast) feed.past = pasts_++;
    ports_.feeds.push_back(feed);
    return graph_.input(std::move(shape), feed.kind == Feed::kPast);
  }

  // One input serves all the ops with the same `source`.
  Id shared_feed(const Feed& wanted, std::uintptr_t source, const Shape& shape) {
    const auto [entry, is_new] = shared_.try_emplace({wanted.kind, wanted.rows, source, shape});
    if (is_new) entry->second = feed(wanted, shape);
    return entry->second;
  }

  Scaled from_span(Feed::Kind kind, const npl_op* op, Tensor input, std::uint32_t width) {
    const std::size_t index = kit::external_binding(span_, input)->index;
    return {feed({kind, op, input->rows, index, kHeadroom}, {bucket_.rows(input->rows), width}), kHeadroom};
  }

  Scaled get(Tensor tensor) {
    if (!tensors_.contains(tensor)) tensors_[tensor] = from_span(Feed::kRows, nullptr, tensor, tensor->width);
    return tensors_[tensor];
  }

  Id at(Tensor tensor, float scale) {
    const Scaled x = get(tensor);
    return graph_.times(x.id, scale / x.scale);
  }

  Result result(Tensor tensor) {
    const Scaled x = get(tensor);
    return {graph_.output(x.id), x.scale};
  }

  // The table stays in the model's file, and the rows are looked up as the inputs are filled.
  Scaled embed(const npl_op& op) { return from_span(Feed::kEmbedding, &op, op.inputs[0], op.outputs[0]->width); }

  Scaled compute(const npl_op& op) {
    const Scaled x = get(op.inputs[0]);
    switch (op.kind) {
      case NPL_OP_MATMUL: return {matmul(op, x), x.scale};
      case NPL_OP_RMS_NORM:
      case NPL_OP_LAYER_NORM: return {norm(op, x)};
      case NPL_OP_ROTATE: return {rotate(graph_, op, x.id, &op == folded_rotation_), x.scale};
      case NPL_OP_ROPE: return {rope(op, x.id), x.scale};
      case NPL_OP_ATTENTION:
      case NPL_OP_RELATIVE_ATTENTION: return {attention(op, x)};
      case NPL_OP_CAUSAL_CONV: return {causal_conv(op, x), x.scale};
      case NPL_OP_CENTERED_CONV: return {centered_conv(op, x.id), x.scale};
      case NPL_OP_ACTIVATION: return activation(op);
      case NPL_OP_PICK: return {pick(op, x.id), x.scale};
      case NPL_OP_AFFINE: return {affine(op, x), x.scale};
      case NPL_OP_SLICE:
        return {graph_.slice(x.id, 1, kit::parameters<npl_slice>(op).first, op.outputs[0]->width), x.scale};
      case NPL_OP_ADD:
      case NPL_OP_CONCAT: {
        const Id a = at(op.inputs[0], kHeadroom), b = at(op.inputs[1], kHeadroom);
        return {op.kind == NPL_OP_ADD ? graph_.add(a, b) : graph_.concat(a, b, 1), kHeadroom};
      }
      default: throw std::invalid_argument("the span has an op that was declined");
    }
  }

  Id norm(const npl_op& op, Scaled x) {
    const Tensor y = op.outputs[0];
    const std::span ops(span_.ops, span_.op_count);
    const auto reads_it = [&](kit::Op other) { return std::ranges::count(kit::inputs(*other), y) > 0; };
    const auto next = std::ranges::find(ops, &op) + 1;
    const bool folds = next != ops.end() && (*next)->kind == NPL_OP_ROTATE && reads_it(*next) &&
                       kit::parameters<npl_rotate>(**next).transposed == 0 && op.weights[0]->columns == y->width &&
                       std::none_of(next + 1, ops.end(), reads_it) && !kit::external_binding(span_, y);
    folded_rotation_ = folds ? *next : nullptr;
    return normalize(graph_, op, x.id, x.scale, folded_rotation_);
  }

  Id matmul(const npl_op& op, Scaled x) {
    std::vector<Id> inputs{x.id, graph_.constant({*op.weights[0], expander_})};
    if (op.weight_count > 1) inputs.push_back(vector_constant(graph_, *op.weights[1], {op.weights[0]->rows}, x.scale));
    const float input_limit = integer_limit(op.inputs[0]);
    float output_limit = integer_limit(op.outputs[0]);
    if (input_limit == 0 || output_limit == 0) return graph_.linear(std::move(inputs));
    if (op.weight_count > 1) {  // the product alone may be larger than the output
      const auto [least, most] = std::ranges::minmax(std::span(kit::floats(op.weights[1]), op.weights[1]->columns));
      output_limit += std::max(most, -least);
    }
    return graph_.linear(std::move(inputs), input_limit * x.scale, output_limit * x.scale);
  }

  Id affine(const npl_op& op, Scaled x) {
    const Shape shape = graph_.shape(x.id);
    // Keys and queries stay in heads, where a constant is padded less.
    const auto turned = head_widths_.find(op.inputs[0]);
    const Shape row =
        turned != head_widths_.end() ? Shape{1, shape[1] / turned->second, turned->second} : Shape{1, shape[1]};
    Shape rows = row;
    rows[0] = shape[0];
    Id y = graph_.multiply(graph_.reshape(x.id, rows), vector_constant(graph_, *op.weights[0], row));
    if (op.weight_count > 1) y = graph_.add(y, vector_constant(graph_, *op.weights[1], row, x.scale));
    return graph_.reshape(y, shape);
  }

  Scaled activation(const npl_op& op) {
    const Id y = activate(graph_, kit::parameters<npl_activation>(op).function, at(op.inputs[0], 1));
    return {op.input_count > 1 ? graph_.multiply(y, at(op.inputs[1], kHeadroom)) : graph_.times(y, kHeadroom),
            kHeadroom};
  }

  Id rope(const npl_op& op, Id x) {
    const std::uint32_t rows = op.inputs[0]->rows;
    const Shape shape{bucket_.rows(rows), 1, 2 * op.weights[0]->columns};
    head_widths_[op.outputs[0]] = shape[2];
    const auto frequencies = reinterpret_cast<std::uintptr_t>(op.weights[0]->data);
    const Id cosines = shared_feed({Feed::kCosines, &op, rows}, frequencies, shape);
    return npu::rope(graph_, x, cosines, shared_feed({Feed::kSines, &op, rows}, frequencies, shape));
  }

  // A product with ones and zeros, since not every NPU can gather.
  Id pick(const npl_op& op, Id x) {
    if (bucket_.tokens == 1) return x;
    const std::uint32_t width = op.inputs[0]->width;
    const Id selection = shared_feed({Feed::kSelection, &op, NPL_ROWS_WANTED}, 0, {1, bucket_.wanted, bucket_.tokens});
    const Id picked = graph_.matmul(selection, graph_.reshape(x, {1, bucket_.tokens, width}), false);
    return graph_.reshape(picked, {bucket_.wanted, width});
  }

  void store(const npl_op& op) {
    ports_.stores.push_back({op.state, result(op.inputs[0]), result(op.inputs[1])});
    stored_[op.state->id] = &op;
  }

  Id causal_conv(const npl_op& op, Scaled x) {
    ports_.histories.push_back({&op, result(op.inputs[0])});
    const Id earlier =
        feed({Feed::kEarlier, &op, NPL_ROWS_TOKENS, 0, x.scale}, {op.weights[0]->rows - 1, op.state->width});
    return convolve(graph_, *op.weights[0], graph_.concat(earlier, x.id, 0));
  }

  // The rows that pad a step are not zero by now.
  Id centered_conv(const npl_op& op, Id x) {
    if (const std::uint32_t reach = op.weights[0]->rows / 2; reach > 0) {
      const Id present = shared_feed({Feed::kPresent, &op, NPL_ROWS_TOKENS}, 0, {bucket_.tokens, 1});
      const Id zeros = shared_feed({Feed::kEarlier, &op, NPL_ROWS_TOKENS}, 0, {reach, op.inputs[0]->width});
      x = graph_.concat(graph_.concat(zeros, graph_.multiply(x, present), 0), zeros, 0);
    }
    return convolve(graph_, *op.weights[0], x);
  }

  // The keys or the values that an attention sees: the past, and then this step's.
  Id history(const npl_op& op, bool is_values) {
    const npl_state& state = *op.state;
    const auto pages = [&](Feed::Kind kind, std::uint32_t positions) {
      return shared_feed({.kind = kind, .op = &op, .rows = NPL_ROWS_TOKENS, .is_values = is_values},
                         std::uintptr_t{2} * state.id + (is_values ? 1 : 0), {state.heads, positions, state.width});
    };
    const std::uint32_t past = bucket_.past_of(state);
    if (state.kind == NPL_STATE_READ_ONLY) return pages(Feed::kPast, past);
    const Id fresh = stored_.contains(state.id)
                         ? split_heads(graph_, at(stored_[state.id]->inputs[is_values ? 1 : 0], 1), state.width)
                         : pages(Feed::kStored, bucket_.tokens);
    return past == 0 ? fresh : graph_.concat(pages(Feed::kPast, past), fresh, 1);
  }

  Id add_relative_biases(const npl_op& op, Id scores) {
    const Shape shape = graph_.shape(scores);
    const std::uint32_t count = op.inputs[1]->width / shape[0], past = bucket_.past_of(*op.state);
    const Id by_distance = split_heads(graph_, at(op.inputs[1], 1), count);
    Id biases = biases_of_step(graph_, by_distance);
    if (past > 0) {
      const Id distances = shared_feed({Feed::kDistances, &op, NPL_ROWS_TOKENS}, 0, {1, count, past + shape[1]});
      biases = graph_.concat(biases_of_past(graph_, by_distance, distances), biases, 2);
    }
    scores = graph_.add(scores, biases);
    if (op.weight_count == 0) return scores;
    const float cap = *kit::floats(op.weights[0]);
    return graph_.times(graph_.apply(Primitive::kTanh, {graph_.times(scores, 1 / cap)}), cap);
  }

  Id attention(const npl_op& op, Scaled queries) {
    const npl_state& state = *op.state;
    const Id keys = history(op, false), values = history(op, true);
    const std::uint32_t rows = op.inputs[0]->rows;
    const bool is_read_only = state.kind == NPL_STATE_READ_ONLY;
    // Each read-only state has a length of its own.
    const Id mask = shared_feed({Feed::kMask, &op, rows}, is_read_only ? ~std::uintptr_t{state.id} : state.window,
                                {1, looks_ahead(op) || is_read_only ? 1 : bucket_.rows(rows), graph_.shape(keys)[1]});
    const float factor = kit::parameters<npl_attention>(op).scale / queries.scale;
    Id scores = score(graph_, graph_.times(queries.id, factor), keys);
    if (op.kind == NPL_OP_RELATIVE_ATTENTION) scores = add_relative_biases(op, scores);
    const Id probabilities = graph_.apply(Primitive::kSoftmax, {graph_.add(scores, mask)});
    if (op.output_count > 1) tensors_[op.outputs[1]] = {listed_probabilities(graph_, op, probabilities)};
    return mix(graph_, probabilities, values);
  }

  const npl_span& span_;
  const Bucket& bucket_;
  const npl_ext_weights& expander_;
  Builder& graph_;
  Ports ports_;
  std::size_t pasts_ = 0;
  kit::Op folded_rotation_ = nullptr;
  std::map<Tensor, Scaled> tensors_;
  std::map<Tensor, std::uint32_t> head_widths_;  // of RoPE's results
  std::map<std::uint32_t, kit::Op> stored_;      // by state
  std::map<std::tuple<Feed::Kind, std::uint32_t, std::uintptr_t, Shape>, Id> shared_;
};

const char* attention_decline_reason(const npl_op& op) {
  if (op.output_count > 1 && op.state->kind != NPL_STATE_READ_ONLY)
    return "it returns probabilities only for cross-attention";
  const bool is_plain = op.state->kind == NPL_STATE_APPENDED && op.inputs[0]->rows == NPL_ROWS_TOKENS;
  return op.kind == NPL_OP_RELATIVE_ATTENTION && !is_plain ? "relative attention needs every token, and no window"
                                                           : nullptr;
}

}  // namespace

const char* lowering_decline_reason(const npl_op& op) {
  switch (op.kind) {
    case NPL_OP_EMBED:
    case NPL_OP_MATMUL:
    case NPL_OP_RMS_NORM:
    case NPL_OP_LAYER_NORM:
    case NPL_OP_ROPE:
    case NPL_OP_STORE_KV:
    case NPL_OP_ADD:
    case NPL_OP_ACTIVATION:
    case NPL_OP_PICK:
    case NPL_OP_AFFINE:
    case NPL_OP_SLICE:
    case NPL_OP_CAUSAL_CONV:
    case NPL_OP_CENTERED_CONV:
    case NPL_OP_CONCAT: return nullptr;
    case NPL_OP_ROTATE: return op.revision == 1 ? nullptr : "it does not rotate several runs of a row";
    case NPL_OP_DELTA_RULE: return "the delta rule goes token by token, which a static graph cannot";
    case NPL_OP_ROUTE:
    case NPL_OP_EXPERT_MATMUL:
    case NPL_OP_EXPERT_SUM: return "a static graph would have to run every expert";
    case NPL_OP_ATTENTION:
    case NPL_OP_RELATIVE_ATTENTION: return attention_decline_reason(op);
    default: return "the NPU backends do not support this op";
  }
}

Ports lower(const npl_span& span, const Bucket& bucket, const npl_ext_weights& expander, Builder graph) {
  return Lowering(span, bucket, expander, graph).run();
}

}  // namespace nopal::npu
