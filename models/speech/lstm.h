// One time step of a stack of LSTM layers, as PyTorch defines it.
#pragma once

#include "models/cact/builder.h"

namespace nopal::speech {

struct LstmStep {
  kit::Tensor output;
  kit::Tensor memory;
};

// `memory` holds each layer's hidden state and cell in turn. The weights are those of MODULE.LAYER.ih and .hh.
LstmStep lstm_step(cact::Builder& graph, kit::Tensor x, kit::Tensor memory, const char* module, std::uint32_t layers);

}  // namespace nopal::speech
