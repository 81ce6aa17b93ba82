#include "backends/npu/lower.h"

#include <algorithm>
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
  Id feed(const Feed& feed, Shape shape) {
    ports_.feeds.push_back(feed);
    return graph_.input(std::move(shape));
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
      case NPL_OP_LAYER_NORM: return {normalize(graph_, op, x.id, x.scale)};
      case NPL_OP_ROTATE: return {rotate(graph_, op, x.id), x.scale};
      case NPL_OP_ROPE: return {rope(op, x.id), x.scale};
      case NPL_OP_ATTENTION: return {attention(op, x)};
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

  Id matmul(const npl_op& op, Scaled x) {
    std::vector<Id> inputs{x.id, graph_.constant({*op.weights[0], expander_})};
    if (op.weight_count > 1) inputs.push_back(vector_constant(graph_, *op.weights[1], {op.weights[0]->rows}, x.scale));
    return graph_.linear(std::move(inputs));
  }

  Id affine(const npl_op& op, Scaled x) {
    const Shape row{1, op.inputs[0]->width};
    const Id y = graph_.multiply(x.id, vector_constant(graph_, *op.weights[0], row));
    return op.weight_count > 1 ? graph_.add(y, vector_constant(graph_, *op.weights[1], row, x.scale)) : y;
  }

  Scaled activation(const npl_op& op) {
    const Id y = activate(graph_, kit::parameters<npl_activation>(op).function, at(op.inputs[0], 1));
    return {op.input_count > 1 ? graph_.multiply(y, at(op.inputs[1], kHeadroom)) : graph_.times(y, kHeadroom),
            kHeadroom};
  }

  Id rope(const npl_op& op, Id x) {
    const std::uint32_t rows = op.inputs[0]->rows;
    const Shape shape{bucket_.rows(rows), 1, 2 * op.weights[0]->columns};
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

  // The keys or the values that an attention sees: the past, and then this step's.
  Id history(const npl_op& op, Feed::Kind kind) {
    const npl_state& state = *op.state;
    const auto pages = [&](std::uint32_t positions) {
      return shared_feed({kind, &op, NPL_ROWS_TOKENS}, state.id, {state.heads, positions, state.width});
    };
    const std::uint32_t past = bucket_.past_of(state);
    if (!stored_.contains(state.id)) return pages(past + bucket_.tokens);
    const Id fresh = split_heads(graph_, at(stored_[state.id]->inputs[kind == Feed::kKeys ? 0 : 1], 1), state.width);
    return past == 0 ? fresh : graph_.concat(pages(past), fresh, 1);
  }

  Id attention(const npl_op& op, Scaled queries) {
    const Id keys = history(op, Feed::kKeys), values = history(op, Feed::kValues);
    const std::uint32_t rows = op.inputs[0]->rows;
    const Id mask = shared_feed({Feed::kMask, &op, rows}, op.state->window,
                                {1, looks_ahead(op) ? 1 : bucket_.rows(rows), graph_.shape(keys)[1]});
    const float factor = kit::parameters<npl_attention>(op).scale / queries.scale;
    return attend(graph_, graph_.times(queries.id, factor), keys, values, mask);
  }

  const npl_span& span_;
  const Bucket& bucket_;
  const npl_ext_weights& expander_;
  Builder& graph_;
  Ports ports_;
  std::map<Tensor, Scaled> tensors_;
  std::map<std::uint32_t, kit::Op> stored_;  // by state
  std::map<std::tuple<Feed::Kind, std::uint32_t, std::uintptr_t, Shape>, Id> shared_;
};

const char* attention_decline_reason(const npl_op& op) {
  if (op.state->kind == NPL_STATE_READ_ONLY)
    return "cross-attention would copy the encoder's keys and values at every step";
  if (op.state->type != NPL_F16) return "it reads only half-precision keys and values";
  return op.output_count > 1 ? "it does not return attention probabilities" : nullptr;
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
    case NPL_OP_CONCAT: return nullptr;
    case NPL_OP_ROTATE: return op.revision == 1 ? nullptr : "it does not rotate several runs of a row";
    case NPL_OP_DELTA_RULE: return "the delta rule goes token by token, which a static graph cannot";
    case NPL_OP_ROUTE:
    case NPL_OP_EXPERT_MATMUL:
    case NPL_OP_EXPERT_SUM: return "a static graph would have to run every expert";
    case NPL_OP_ATTENTION: return attention_decline_reason(op);
    default: return "the NPU backends do not support this op";
  }
}

Ports lower(const npl_span& span, const Bucket& bucket, const npl_ext_weights& expander, Builder graph) {
  return Lowering(span, bucket, expander, graph).run();
}

}  // namespace nopal::npu
