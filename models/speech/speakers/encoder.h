// Resemblyzer's speaker encoder: three LSTM layers, from a second or two of speech to an embedding of its voice.
#pragma once

#include <array>

#include "host/execution/program.h"
#include "models/cact/builder.h"
#include "models/cact/reader.h"
#include "models/speech/mel.h"
#include "models/speech/recognizer.h"

namespace nopal::speech::speakers {

constexpr const char* kComponent = "speakers";
constexpr std::uint32_t kBands = 40, kWidth = 256, kLayers = 3;
// The length of the clips that it was trained on.
constexpr double kClipSeconds = 1.6;
// The number of clips that it encodes most efficiently in one call, and the most that it takes.
constexpr std::uint32_t kBatch = 64;

// Of unit length, or all zeros.
using Embedding = std::array<float, kWidth>;

// One time step, with a row for each clip. Inputs: its bands, and the memory. Outputs: the embedding so far, before it
// is normalised, and the next memory.
struct EncoderGraph {
  explicit EncoderGraph(cact::TensorLookup lookup);

  cact::Builder graph;
  std::vector<kit::Tensor> outputs;
};

// It never changes, so any number of threads may use it at once.
class Encoder {
 public:
  // Both must outlive it.
  Encoder(const host::Runtime& runtime, const cact::Reader& reader);

  // A clip's input: at least one row of bands, and those of no more than twice kClipSeconds.
  std::vector<float> features(Samples clip) const;
  std::vector<Embedding> embed(std::span<const std::vector<float>> clips) const;

  const host::Program& program() const { return program_; }

 private:
  MelSpectrum spectrum_;
  EncoderGraph network_;
  host::Program program_;
};

float dot(const Embedding& a, const Embedding& b);
void normalize(Embedding& embedding);

}  // namespace nopal::speech::speakers
