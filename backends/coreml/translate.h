// From a graph of primitives to a function of a Core ML program.
#pragma once

#include <string>

#include "backends/npu/graph.h"

namespace nopal::coreml {

class Message;
class WeightFile;

inline std::string function_name(std::size_t graph) { return "bucket" + std::to_string(graph); }
inline std::string value_name(npu::Id id) { return "v" + std::to_string(id); }

// The shape of an input, an output or a state.
npu::Shape port_shape(const npu::Graph& graph, npu::Id id);

Message translate(const npu::Graph& graph, WeightFile& weights);

}  // namespace nopal::coreml
