#include "models/speech/lstm.h"

#include <fmt/format.h>

namespace nopal::speech {

LstmStep lstm_step(cact::Builder& graph, kit::Tensor x, kit::Tensor memory, const char* module, std::uint32_t layers) {
  const std::uint32_t width = memory->width / (2 * layers);
  const auto part = [&](kit::Tensor whole, std::uint32_t index) { return graph.slice(whole, index * width, width); };
  kit::Tensor next_memory = nullptr;
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    const auto weigh = [&](kit::Tensor input, const char* name) {
      return graph.linear(input, fmt::format("{}.{}.{}", module, layer, name), 4 * width, true);
    };
    const kit::Tensor from_input = weigh(x, "ih"), gates = graph.add(from_input, weigh(part(memory, 2 * layer), "hh"));
    const auto gated = [&](std::uint32_t gate, kit::Tensor value) {
      return graph.activation(NPL_SIGMOID, part(gates, gate), value);
    };
    const kit::Tensor learnt = gated(0, graph.activation(NPL_TANH, part(gates, 2)));
    const kit::Tensor cell = graph.add(learnt, gated(1, part(memory, 2 * layer + 1)));
    x = gated(3, graph.activation(NPL_TANH, cell));
    next_memory = graph.concat(next_memory == nullptr ? x : graph.concat(next_memory, x), cell);
  }
  return {x, next_memory};
}

}  // namespace nopal::speech
