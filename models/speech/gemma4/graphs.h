// Gemma 4's audio encoder: two strided convolutions, and then a causal conformer with local attention.
#pragma once

#include <array>

#include "models/cact/builder.h"
#include "support/json_fwd.h"

namespace nopal::speech::gemma4 {

constexpr const char* kComponent = "audio";
// A convolution's kernel is this long in time and in frequency, and has a stride of 2 in both.
constexpr std::uint32_t kKernelSide = 3;

struct Shape {
  // `config` is as config.json. An option that would be ignored is refused by name.
  explicit Shape(const Json& config);

  std::uint32_t layers, width, heads, taps;
  std::uint32_t window;  // the positions that a row sees, its own among them
  std::array<std::uint32_t, 2> channels;
  std::uint32_t bands;  // of the spectrum
  std::uint32_t projected_width, output_width;
  float cap, residual_weight, epsilon;
};

struct Graphs {
  Graphs(const Shape& shape, const cact::TensorLookup& lookup);

  // A row for each place of a convolution. Its input is the values under the kernel, by channel, time and frequency.
  std::array<cact::Builder, 2> convolutions;
  std::array<kit::Tensor, 2> convolved{};
  // A row for each token: from the second convolution's places at that time, to the language model's embedding.
  cact::Builder conformer;
  kit::Tensor rows;
};

}  // namespace nopal::speech::gemma4
