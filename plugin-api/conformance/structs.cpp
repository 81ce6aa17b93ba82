#include "plugin-api/conformance/structs.h"

#include <algorithm>
#include <cstring>

namespace nopal::conformance {

template <class T>
const T* Structs::shared(const T* original) {
  if (original == nullptr) return nullptr;
  const void*& known = copies_[original];
  if (known == nullptr) known = copy(*original);
  return static_cast<const T*>(known);
}

template <class T>
const T* const* Structs::list(std::span<const T* const> originals) {
  auto* result = static_cast<const T**>(allocate(originals.size_bytes(), 0));
  std::transform(originals.begin(), originals.end(), result, [&](const T* original) { return shared(original); });
  return result;
}

kit::Op Structs::op(kit::Op original) {
  if (copies_.contains(original)) return shared(original);
  npl_op* result = copy(*original);
  result->inputs = list(kit::inputs(*original));
  result->outputs = list(kit::outputs(*original));
  result->weights = list(kit::weights(*original));
  result->state = shared(original->state);
  result->parameters = parameters(*original);
  copies_[original] = result;
  return result;
}

const npl_span* Structs::span(std::span<const kit::Op> ops, std::span<const kit::Tensor> inputs,
                              std::span<const kit::Tensor> outputs, const npl_limits& limits, std::uint32_t phases,
                              std::uint32_t edge_type) {
  for (const kit::Op original : ops) op(original);
  return copy(npl_span{.ops = list(ops),
                       .inputs = list(inputs),
                       .outputs = list(outputs),
                       .op_count = static_cast<std::uint32_t>(ops.size()),
                       .input_count = static_cast<std::uint32_t>(inputs.size()),
                       .output_count = static_cast<std::uint32_t>(outputs.size()),
                       .limits = copy(limits),
                       .phases = phases,
                       .edge_type = edge_type});
}

void* Structs::allocate(std::size_t bytes, unsigned char filling) {
  return blocks_.emplace_back(bytes, filling).data();
}

// Every struct of parameters starts with its size.
const void* Structs::parameters(const npl_op& op) {
  if (op.parameters == nullptr) return nullptr;
  const std::size_t size = kit::parameters<std::size_t>(op), grown = size + growth_;
  void* result = std::memcpy(allocate(grown, kUnknownFields), op.parameters, size);
  return std::memcpy(result, &grown, sizeof grown);
}

}  // namespace nopal::conformance
