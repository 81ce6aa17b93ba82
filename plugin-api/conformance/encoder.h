// A tiny encoder, with the ops that a decoder lacks.
#pragma once

#include "plugin-api/conformance/model.h"
#include "plugin-api/conformance/schedule.h"

namespace nopal::conformance {

struct Encoder {
  void operator()(Model& m) const;

  Format format;  // codebooks come with an int8 state
};

// One step of several sequences, with enough rows that a plugin may take them a block at a time.
Schedule whole_sequences();

}  // namespace nopal::conformance
