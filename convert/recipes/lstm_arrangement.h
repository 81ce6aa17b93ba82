// Gives the tensors of PyTorch's LSTM the names that `lstm_step` reads.
#pragma once

#include <fmt/format.h>

#include "convert/sources/derived.h"

namespace nopal::speech {

inline void arrange_lstm(const char* module, std::uint32_t layers, source::DerivedSource& source) {
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    for (const char* kind : {"weight", "bias"}) {
      for (const char* input : {"ih", "hh"}) {
        source.rename(fmt::format("{}.{}_{}_l{}", module, kind, input, layer),
                      fmt::format("{}.{}.{}.{}", module, layer, input, kind));
      }
    }
  }
}

}  // namespace nopal::speech
