// From a graph of primitives to a Neuron model. Its tensors are floats that the APU may compute in half precision,
// which is the form that LiteRT hands to these devices.
#pragma once

#include <map>

#include "backends/neuropilot/adapter.h"
#include "backends/npu/graph.h"

namespace nopal::neuropilot {

// The narrowest form in which a matrix is handed over.
enum class Packing { kInt4, kInt8, kFloats };

// The constants of a span's models, which point into them.
struct Weights {
  Packing packing;
  std::map<const npu::Constant*, npu::QuantizedMatrix> quantized;
  std::map<const npu::Constant*, std::vector<float>> floats;
  std::map<std::uint32_t, std::vector<float>> zeros;  // by length
};

// The model is finished. Throws if the device does not take one of its operations.
Owned<api::Model> translate(const Adapter& adapter, const npu::Graph& graph, Weights& weights);

}  // namespace nopal::neuropilot
