// A whole, tiny Llama-like model: an embedding, one layer and a head.
#pragma once

#include "plugin-api/conformance/model.h"

namespace nopal::conformance {

struct Decoder {
  void operator()(Model& m) const;
  std::string name() const;

  Format format;  // codebooks come with rotations and an int8 state, as in converted models
  enum Kind {
    kPlain,
    kTapped,       // every inner tensor is an output too, so nothing can be fused away
    kPickedEarly,  // only the wanted rows go through attention and what follows
    kHybrid        // with a convolution, biases, normalised heads and a sliding window
  } kind = kPlain;
};

// Half precision and 4 bits, of every kind.
std::vector<Decoder> all_decoders();

}  // namespace nopal::conformance
