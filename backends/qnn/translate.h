// From a graph of primitives to one of QNN's ops.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/npu/graph.h"
#include "backends/npu/progress.h"
#include "backends/qnn/connection.h"

namespace nopal::qnn {

// Matrices that an earlier graph of the span has expanded.
using Expanded = std::map<const npu::Constant*, npu::QuantizedMatrix>;

// Names and shapes are not copied: `name` and the graph must outlive the tensor.
api::Tensor describe_tensor(const npu::Graph& graph, npu::Id id, const std::string& name);
std::string tensor_name(npu::Id id);
std::uint32_t byte_count(std::size_t elements, std::size_t element_bytes);

// Fills the empty graph `target` and compiles it. Returns the ids that QNN gave the inputs, and then the outputs.
std::vector<std::uint32_t> translate(const Connection& connection, const npu::Graph& graph, api::Handle target,
                                     Expanded& expanded, const npu::Progress& progress);

}  // namespace nopal::qnn
