#include "plugin-api/kit/graph.h"

#include <algorithm>
#include <bit>

#include "plugin-api/kit/recurrence.h"

namespace nopal::kit {
namespace {

bool same_shape(Tensor a, Tensor b) { return a->width == b->width && a->rows == b->rows; }
bool divides(std::size_t part, std::size_t whole) { return part != 0 && whole % part == 0; }

npl_weight with_input_max(npl_weight matrix, Tensor x) {
  if (matrix.input_max == 0) matrix.input_max = std::max(x->high, -x->low);
  return matrix;
}

}  // namespace

void Graph::begin_layer(std::string name) {
  layer_ = keep(std::move(name));
  layer_start_ = ops_.size();
}

Tensor Graph::input(std::string name, std::uint32_t type, std::uint32_t width) {
  require(width > 0, name.c_str(), "has no width");
  const Tensor x = tensor(std::move(name), type, NPL_ROWS_TOKENS, width);
  on_tensor(x);
  return x;
}

const npl_state* Graph::state(std::uint32_t kind, std::uint32_t type, std::uint32_t heads, std::uint32_t width,
                              std::uint32_t window) {
  require(heads > 0 && width > 0, "a state", "is empty");
  require(type != NPL_I8 || width % 4 == 0, "an int8 state", "needs a width that is a multiple of 4");
  require(kind == NPL_STATE_FIXED ? window == 0 || (window >= kMaxUndo && window <= heads)
                                  : (kind == NPL_STATE_RING) == (window > 0),
          "a state",
          "must have a window if it is a ring, may have a history if it is fixed, and has neither otherwise");
  const auto id = static_cast<std::uint32_t>(states_.size());
  return &states_.emplace_back(npl_state{sizeof(npl_state), id, kind, type, heads, width, window});
}

Tensor Graph::embed(Tensor ids, const npl_weight& table) {
  require(ids->type == NPL_I32 && ids->width == 1, ids->name, "must be one id a row");
  return append(NPL_OP_EMBED, table.columns, {ids}, {&table});
}

Tensor Graph::matmul(Tensor x, const npl_weight& matrix, const npl_weight* bias) {
  require(matrix.columns == x->width, matrix.name, "is not as wide as its input");
  if (bias != nullptr) require_vector(*bias, matrix.rows);
  const npl_weight calibrated = with_input_max(matrix, x);
  return append(NPL_OP_MATMUL, matrix.rows, {x}, {&calibrated, bias});
}

Tensor Graph::rms_norm(Tensor x, const npl_weight& gain, float epsilon) {
  require_vector(gain, gain.columns);
  require(divides(gain.columns, x->width), gain.name, "does not divide its input's width");
  return with(npl_norm{sizeof(npl_norm), epsilon}, append(NPL_OP_RMS_NORM, x->width, {x}, {&gain}));
}

Tensor Graph::layer_norm(Tensor x, const npl_weight& gain, const npl_weight& bias, float epsilon) {
  require_vector(gain, x->width);
  require_vector(bias, x->width);
  return with(npl_norm{sizeof(npl_norm), epsilon}, append(NPL_OP_LAYER_NORM, x->width, {x}, {&gain, &bias}));
}

Tensor Graph::affine(Tensor x, const npl_weight& gain, const npl_weight* bias) {
  require_vector(gain, x->width);
  if (bias != nullptr) require_vector(*bias, x->width);
  return append(NPL_OP_AFFINE, x->width, {x}, {&gain, bias});
}

Tensor Graph::rotate(Tensor x, const npl_weight& scales, const npl_weight& mix, bool transposed) {
  const std::uint32_t run = divides(scales.columns, x->width) ? scales.columns : x->width;
  require_vector(scales, run);
  require(
      mix.type == NPL_F32 && mix.rows == mix.columns && divides(mix.rows, run) && std::has_single_bit(run / mix.rows),
      mix.name, "must be a square float matrix, and the input's width divided by its order must be a power of two");
  const Tensor y = append(NPL_OP_ROTATE, x->width, {x}, {&scales, &mix});
  if (run != x->width) nodes_.back().op.revision = 2;
  return with(npl_rotate{sizeof(npl_rotate), transposed}, y);
}

Tensor Graph::rope(Tensor x, const npl_weight& frequencies) {
  require_vector(frequencies, frequencies.columns);
  require(divides(std::size_t{2} * frequencies.columns, x->width), frequencies.name,
          "does not match the width of the input's heads");
  return append(NPL_OP_ROPE, x->width, {x}, {&frequencies});
}

void Graph::store_kv(Tensor keys, Tensor values, const npl_state* state) {
  require(state->kind == NPL_STATE_APPENDED || state->kind == NPL_STATE_RING, keys->name, "cannot go in that state");
  require(same_shape(keys, values) && keys->rows == NPL_ROWS_TOKENS &&
              keys->width == std::size_t{state->heads} * state->width,
          keys->name, "and its values must have the shape of their state");
  append(NPL_OP_STORE_KV, 0, {keys, values}, {}, state);
}

Tensor Graph::attention(Tensor queries, const npl_state* state, float scale, bool causal) {
  require_queries(queries, *state);
  return with(npl_attention{sizeof(npl_attention), scale, causal},
              append(NPL_OP_ATTENTION, queries->width, {queries}, {}, state));
}

Tensor Graph::tap_probabilities(std::vector<std::uint32_t> heads, std::uint32_t positions) {
  require(!ops_.empty() && ops_.back()->kind == NPL_OP_ATTENTION, "a tap on probabilities", "must follow attention");
  Node& node = nodes_.back();
  const Tensor queries = node.inputs[0];
  require(positions > 0 && !heads.empty() &&
              *std::max_element(heads.begin(), heads.end()) < queries->width / node.op.state->width,
          queries->name, "does not have the listed heads");
  auto& attention = std::get<npl_attention>(node.parameters);
  attention.listed_head_count = static_cast<std::uint32_t>(heads.size());
  attention.listed_heads = head_lists_.emplace_back(std::move(heads)).data();
  node.op.output_count = 2;
  node.outputs[1] = tensor(std::string(node.outputs[0]->name) + ".p", NPL_F32, queries->rows,
                           attention.listed_head_count * positions);
  on_tensor(node.outputs[1]);
  return node.outputs[1];
}

Tensor Graph::relative_attention(Tensor queries, Tensor biases, const npl_state* state, float scale, bool causal,
                                 const npl_weight* cap) {
  require_queries(queries, *state);
  const std::uint32_t heads = queries->width / state->width;
  require(biases->rows == queries->rows && divides(heads, biases->width) && biases->width / heads % 2 == 1,
          biases->name, "must have an odd number of values for each head");
  if (cap != nullptr) require_vector(*cap, 1);
  const Tensor y = append(NPL_OP_RELATIVE_ATTENTION, queries->width, {queries, biases}, {cap}, state);
  if (cap != nullptr) nodes_.back().op.revision = 2;
  return with(npl_attention{sizeof(npl_attention), scale, causal}, y);
}

Tensor Graph::add(Tensor a, Tensor b) {
  require(same_shape(a, b), b->name, "differs in shape from what it is added to");
  return append(NPL_OP_ADD, a->width, {a, b});
}

Tensor Graph::activation(std::uint32_t function, Tensor a, Tensor b) {
  require(b == nullptr || same_shape(a, b), a->name, "differs in shape from the tensor that it is multiplied by");
  return with(npl_activation{sizeof(npl_activation), function}, append(NPL_OP_ACTIVATION, a->width, {a, b}));
}

Tensor Graph::pick(Tensor x) {
  require(x->rows == NPL_ROWS_TOKENS, x->name, "is already picked");
  return append(NPL_OP_PICK, x->width, {x});
}

Tensor Graph::causal_conv(Tensor x, const npl_weight& taps, bool has_history) {
  require(taps.type == NPL_F32 && taps.rows > 1 && taps.columns == x->width && x->rows == NPL_ROWS_TOKENS, taps.name,
          "must be two or more rows of floats, as wide as its input");
  const std::uint32_t rows = taps.rows - 1 + (has_history ? NPL_MAX_UNDO : 0);
  const Tensor y = append(NPL_OP_CAUSAL_CONV, x->width, {x}, {&taps},
                          state(NPL_STATE_FIXED, NPL_F32, rows, x->width, has_history ? rows : 0));
  if (has_history) nodes_.back().op.revision = 2;
  return y;
}

Tensor Graph::centered_conv(Tensor x, const npl_weight& taps) {
  require(taps.type == NPL_F32 && taps.rows % 2 == 1 && taps.columns == x->width && x->rows == NPL_ROWS_TOKENS,
          taps.name, "must be an odd number of rows of floats, as wide as its input");
  return append(NPL_OP_CENTERED_CONV, x->width, {x}, {&taps});
}

Tensor Graph::slice(Tensor x, std::uint32_t first, std::uint32_t width) {
  require(width > 0 && first < x->width && width <= x->width - first, x->name, "does not hold that slice");
  return with(npl_slice{sizeof(npl_slice), first}, append(NPL_OP_SLICE, width, {x}));
}

Tensor Graph::concat(Tensor a, Tensor b) {
  require(a->rows == b->rows && b->width <= UINT32_MAX - a->width, b->name,
          "cannot be concatenated: the rows differ, or the result is too wide");
  return append(NPL_OP_CONCAT, a->width + b->width, {a, b});
}

Tensor Graph::delta_rule(Tensor x, Tensor gates, const npl_weight& rates, const npl_weight& biases,
                         npl_delta_rule shape) {
  shape.struct_size = sizeof shape;
  const DeltaLayout layout(shape);
  require(shape.heads > 0 && divides(shape.key_heads, shape.heads) && shape.key_width > 0 && shape.value_width > 0 &&
              shape.value_width % kPanelRows == 0,
          x->name, "needs a multiple of its key heads, and values whose width is a multiple of 16");
  require(
      x->rows == NPL_ROWS_TOKENS && x->width == layout.value(shape.heads) && layout.matrix(shape.heads) <= INT32_MAX,
      x->name, "does not hold the queries, keys and values of its heads");
  require(gates->rows == x->rows && gates->width == 2 * shape.heads, gates->name, "must have two values for each head");
  require_vector(rates, shape.heads);
  require_vector(biases, shape.heads);
  return with(shape, append(NPL_OP_DELTA_RULE, shape.heads * shape.value_width, {x, gates}, {&rates, &biases},
                            state(NPL_STATE_FIXED, NPL_F32, layout.rows(), layout.row_size(), NPL_MAX_UNDO)));
}

Tensor Graph::repeat(Tensor x, std::uint32_t times) {
  require(times > 0 && times <= UINT32_MAX / x->width, x->name, "cannot be repeated that many times");
  return append(NPL_OP_REPEAT, x->width * times, {x});
}

Tensor Graph::position_scale(Tensor x, const npl_weight& factors, std::uint32_t period) {
  require_vector(factors, factors.columns);
  require(period > 0, factors.name, "needs a period");
  return with(npl_position_scale{sizeof(npl_position_scale), period},
              append(NPL_OP_POSITION_SCALE, x->width, {x}, {&factors}));
}

Tensor Graph::route(Tensor logits, const npl_weight* bias, npl_route options) {
  options.struct_size = sizeof options;
  require(options.count > 0 && options.count <= logits->width, logits->name, "has too few experts to choose from");
  if (bias != nullptr) require_vector(*bias, logits->width);
  return with(options, append(NPL_OP_ROUTE, logits->width, {logits}, {bias}));
}

Tensor Graph::expert_matmul(Tensor x, Tensor routes, const npl_weight& matrices, std::uint32_t slots) {
  require(x->rows == routes->rows && slots > 0 && slots <= routes->width, routes->name,
          "does not fit its input or its slots");
  require(divides(routes->width * kPanelRows, matrices.rows), matrices.name,
          "must have a multiple of 16 rows for each expert");
  require(x->width == matrices.columns || x->width == std::size_t{slots} * matrices.columns, matrices.name,
          "is not as wide as its input");
  return append(NPL_OP_EXPERT_MATMUL, matrices.rows / routes->width * slots, {x, routes}, {&matrices});
}

Tensor Graph::expert_sum(Tensor x, Tensor routes, std::uint32_t slots) {
  require(x->rows == routes->rows && divides(slots, x->width), routes->name, "does not fit its input or its slots");
  return append(NPL_OP_EXPERT_SUM, x->width / slots, {x, routes});
}

Tensor Graph::clamp(Tensor x, const npl_weight& range) {
  require_vector(range, 2);
  return append(NPL_OP_CLAMP, x->width, {x}, {&range});
}

Tensor Graph::rope_table(Tensor x, Tensor table) {
  require(x->rows == table->rows && table->width % 2 == 0 && divides(table->width, x->width), table->name,
          "does not match the width of the input's heads");
  return append(NPL_OP_ROPE_TABLE, x->width, {x, table});
}

void Graph::set_range(Tensor tensor, float low, float high) {
  tensors_.at(tensor->id).low = low;
  tensors_.at(tensor->id).high = high;
}

const char* Graph::keep(std::string text) { return names_.emplace_back(std::move(text)).c_str(); }

Tensor Graph::tensor(std::string name, std::uint32_t type, std::uint32_t rows, std::uint32_t width) {
  const auto id = static_cast<std::uint32_t>(tensors_.size());
  return &tensors_.emplace_back(npl_tensor{sizeof(npl_tensor), keep(std::move(name)), id, type, rows, width});
}

Tensor Graph::append(std::uint32_t kind, std::uint32_t width, std::initializer_list<Tensor> inputs,
                     std::initializer_list<const npl_weight*> weights, const npl_state* state) {
  for (const Tensor input : inputs) {
    if (input != nullptr) require(kind == NPL_OP_EMBED || input->type == NPL_F32, input->name, "must hold floats");
  }
  for (const npl_weight* weight : weights) {
    if (weight != nullptr) require(weight->rows > 0 && weight->columns > 0, weight->name, "is empty");
  }
  Node& node = nodes_.emplace_back();
  npl_op& op = node.op;
  op = {sizeof op, kind, 1, layer_, node.inputs.data(), node.outputs.data(), node.weights.data(), 0, 0, 0, state};
  for (const Tensor input : inputs) {
    if (input != nullptr) node.inputs[op.input_count++] = input;
  }
  for (const npl_weight* weight : weights) {
    if (weight != nullptr) node.weights[op.weight_count++] = &weights_.emplace_back(*weight);
  }
  if (width > 0) {
    const std::uint32_t rows = kind == NPL_OP_PICK ? std::uint32_t{NPL_ROWS_WANTED} : node.inputs[0]->rows;
    const std::string name = std::string(layer_) + "." + op_name(kind) + std::to_string(ops_.size() - layer_start_);
    node.outputs[op.output_count++] = tensor(name, NPL_F32, rows, width);
  }
  ops_.push_back(&op);
  if (width > 0) on_tensor(node.outputs[0]);
  return node.outputs[0];
}

template <class Parameters>
Tensor Graph::with(Parameters parameters, Tensor output) {
  Node& node = nodes_.back();
  node.op.parameters = &node.parameters.emplace<Parameters>(parameters);
  return output;
}

void Graph::require(bool condition, const char* subject, const char* rule) const {
  if (!condition) throw ShapeError(std::string("in layer ") + layer_ + ", " + subject + " " + rule);
}

void Graph::require_queries(Tensor queries, const npl_state& state) const {
  require(state.kind != NPL_STATE_FIXED && divides(std::size_t{state.heads} * state.width, queries->width),
          queries->name, "must have a multiple of its state's heads");
}

void Graph::require_vector(const npl_weight& weight, std::size_t length) const {
  require(weight.type == NPL_F32 && weight.rows == 1 && weight.columns == length, weight.name,
          "is not a float vector of the right length");
}

}  // namespace nopal::kit
