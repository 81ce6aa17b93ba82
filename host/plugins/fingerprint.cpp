#include "host/plugins/fingerprint.h"

namespace nopal::host {
namespace {

Key of_bytes(const void* data, std::size_t size) { return checksum({static_cast<const std::byte*>(data), size}); }

Key of_values(const npl_weight& weight) {
  if (weight.checksum != 0) return weight.checksum;
  const Key data = of_bytes(weight.data, weight.bytes);
  if (!kit::is_quantized(weight.type)) return data;
  return fingerprint(data, of_bytes(weight.levels, std::size_t{1} << weight.bits),
                     of_bytes(weight.row_scales, weight.rows * sizeof(float)));
}

Key of_parameters(const npl_op& op) {
  if (op.parameters == nullptr) return 0;
  const std::size_t& struct_size = kit::parameters<std::size_t>(op);
  const std::size_t bytes = kit::op_traits(op.kind).parameter_bytes;
  // Without a size in the traits, padding is hashed too. That may miss the cache, but never finds a wrong entry.
  const Key key = of_bytes(&struct_size + 1, bytes > 0 ? bytes : struct_size - sizeof struct_size);
  if (!kit::is_attention(op)) return key;
  const auto& attention = kit::parameters<npl_attention>(op);
  return fingerprint(key, of_bytes(attention.listed_heads, attention.listed_head_count * sizeof(std::uint32_t)));
}

Key of_ids(Key key, std::span<const kit::Tensor> tensors) {
  for (const kit::Tensor tensor : tensors) key = fingerprint(key, tensor->id);
  return fingerprint(key, tensors.size());
}

}  // namespace

Key shape_fingerprint(std::span<const kit::Op> ops) {
  Key key = 0;
  const auto mix = [&](std::initializer_list<std::uint32_t> numbers) {
    key = checksum(std::as_bytes(std::span(numbers)), key);
  };
  for (const kit::Op op : ops) {
    mix({op->kind, op->revision, op->output_count});
    for (const kit::Tensor input : kit::inputs(*op)) mix({input->type, input->rows, input->width});
    for (const npl_weight* weight : kit::weights(*op)) mix({weight->type, weight->bits, weight->rows, weight->columns});
    if (op->state != nullptr) mix({op->state->kind, op->state->heads, op->state->width, op->state->window});
  }
  return key;
}

Key content_fingerprint(std::span<const kit::Op> ops) {
  Key key = shape_fingerprint(ops);
  for (const kit::Op op : ops) {
    key = of_ids(of_ids(fingerprint(key, of_parameters(*op)), kit::inputs(*op)), kit::outputs(*op));
    for (const kit::Tensor output : kit::outputs(*op))
      key = fingerprint(key, output->width, output->low, output->high, output->typical);
    for (const npl_weight* weight : kit::weights(*op)) key = fingerprint(key, of_values(*weight), weight->input_max);
    if (op->state != nullptr) key = fingerprint(key, op->state->id);
  }
  return key;
}

Key span_fingerprint(const npl_span& span) {
  const std::span ops(span.ops, span.op_count);
  const npl_limits& limits = *span.limits;
  Key key = fingerprint(content_fingerprint(ops), limits.tokens, limits.wanted, limits.sequences, limits.context,
                        span.phases, span.edge_type);
  for (const kit::Tensor input : std::span(span.inputs, span.input_count))
    key = fingerprint(key, input->low, input->high, input->typical);
  for (const kit::Op op : ops) {
    if (op->state != nullptr) key = fingerprint(key, op->state->type);
  }
  return of_ids(of_ids(key, {span.inputs, span.input_count}), {span.outputs, span.output_count});
}

}  // namespace nopal::host
