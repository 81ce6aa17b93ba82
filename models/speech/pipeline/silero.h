// Silero VAD as two graphs, in half precision.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "plugin-api/kit/graph.h"

namespace nopal::speech {

class Silero {
 public:
  static constexpr std::uint32_t kHidden = 128, kGates = 4 * kHidden;

  Silero();

  // From a frame's spectra to its share of the LSTM's gates. Frames do not depend on each other here.
  kit::Graph encoder;
  kit::Tensor gates = nullptr;
  // From the hidden state, that share and the cell, to the next hidden state, the next cell and the probability.
  kit::Graph lstm;
  std::vector<kit::Tensor> lstm_outputs;

 private:
  struct Convolution;

  void build_encoder();
  void build_lstm();
  kit::Tensor convolve(kit::Tensor x, const Convolution& layer);
  npl_weight matrix(const std::vector<float>& values, std::uint32_t rows);
  npl_weight bias(const std::string& name);

  std::deque<std::vector<std::byte>> matrices_;
  std::deque<std::vector<float>> biases_;
};

}  // namespace nopal::speech
