// The graphs of a Parakeet model, in the order in which they run.
#pragma once

#include <string>

#include "models/cact/builder.h"
#include "models/speech/parakeet/shape.h"

namespace nopal::speech::parakeet {

// Of the subsampling: the first convolution, and the depthwise ones, each of which a pointwise one follows.
constexpr std::uint32_t kFirstConv = 0, kSecondConv = 2, kThirdConv = 5;

// Prefixes of tensors' names.
std::string subsampling_module(std::uint32_t index);
std::string encoder_layer(std::uint32_t layer);

struct Network {
  cact::Builder graph;
  std::vector<kit::Tensor> outputs;
};

// These two take a row for each place of their output: a neighbourhood of patches, or of the first one's output.
Network first_subsampling(const Shape& shape, cact::TensorLookup lookup);
Network second_subsampling(const Shape& shape, cact::TensorLookup lookup);
// From frames to the last layer's output, and the head's: CTC logits, or what the joint network takes.
// A cache-aware one also takes a mask, which is added to each frame's scores by distance.
Network conformer(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type);
// From a token and the memory to a prediction and the next memory.
Network predictor(const Shape& shape, cact::TensorLookup lookup);
// From a frame and a prediction to the logits of the tokens, then of the durations.
Network joint(const Shape& shape, cact::TensorLookup lookup);

}  // namespace nopal::speech::parakeet
