#include "host/safety/span_copy.h"

#include <cstring>

#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/ops.h"
#include "plugin-api/kit/weights.h"
#include "support/mapped_file.h"

namespace nopal::host {

void* SpanCopy::copy_bytes(const void* original, std::size_t size) {
  if (original == nullptr) return nullptr;
  const auto* bytes = static_cast<const std::byte*>(original);
  return copies_.try_emplace({original, size}, bytes, bytes + size).first->second.data();
}

template <class T>
const T* SpanCopy::keep(const T* values, std::size_t size) {
  const MappedFile* file = MappedFile::containing(values);
  if (file == nullptr) return static_cast<const T*>(copy_bytes(values, size));
  mappings_.insert(file->share());
  return values;
}

template <class T>
const T* const* SpanCopy::copy_list(const T* const* originals, std::size_t count) {
  auto* list = static_cast<const T**>(copy_bytes(static_cast<const void*>(originals), count * sizeof(void*)));
  for (std::size_t i = 0; i < count; ++i) list[i] = copy(originals[i]);
  return list;
}

SpanCopy::SpanCopy(const npl_span& original) : span_(original) {
  span_.ops = copy_list(original.ops, original.op_count);
  span_.inputs = copy_list(original.inputs, original.input_count);
  span_.outputs = copy_list(original.outputs, original.output_count);
  span_.limits = keep(original.limits, sizeof(npl_limits));
}

const char* SpanCopy::copy(const char* text) { return text != nullptr ? keep(text, std::strlen(text) + 1) : nullptr; }

const npl_tensor* SpanCopy::copy(const npl_tensor* original) {
  auto* tensor = static_cast<npl_tensor*>(copy_bytes(original, sizeof(npl_tensor)));
  tensor->name = copy(original->name);
  return tensor;
}

const npl_weight* SpanCopy::copy(const npl_weight* original) {
  auto* weight = static_cast<npl_weight*>(copy_bytes(original, sizeof(npl_weight)));
  weight->name = copy(original->name);
  weight->data = keep(original->data, original->bytes);
  if (!kit::is_quantized(original->type)) return weight;
  weight->levels = keep(original->levels, std::size_t{1} << original->bits);
  weight->row_scales = keep(original->row_scales, kit::round_up(original->rows, kit::kPanelRows) * sizeof(float));
  return weight;
}

const npl_op* SpanCopy::copy(const npl_op* original) {
  auto* op = static_cast<npl_op*>(copy_bytes(original, sizeof(npl_op)));
  op->layer = copy(original->layer);
  op->inputs = copy_list(original->inputs, original->input_count);
  op->outputs = copy_list(original->outputs, original->output_count);
  op->weights = copy_list(original->weights, original->weight_count);
  op->state = keep(original->state, sizeof(npl_state));
  if (original->parameters == nullptr) return op;
  void* parameters = copy_bytes(original->parameters, kit::parameters<std::size_t>(*original));
  op->parameters = parameters;
  if (kit::is_attention(*op)) {
    const auto& attention = kit::parameters<npl_attention>(*original);
    static_cast<npl_attention*>(parameters)->listed_heads =
        keep(attention.listed_heads, attention.listed_head_count * sizeof(std::uint32_t));
  }
  return op;
}

}  // namespace nopal::host
