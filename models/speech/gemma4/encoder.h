// Turns a recording into rows for Gemma 4's language model. Any number of threads may share it.
#pragma once

#include <vector>

#include "host/execution/program.h"
#include "models/cact/component.h"
#include "models/speech/gemma4/graphs.h"
#include "models/speech/mel.h"
#include "support/reporter.h"

namespace nopal::speech::gemma4 {

// The longest recording that the model was trained on.
constexpr std::size_t kMaxSeconds = 30;

class Encoder {
 public:
  // Both must outlive it.
  Encoder(const host::Runtime& runtime, const cact::Reader& reader) : Encoder(runtime, {reader, kComponent}) {}

  std::uint32_t width() const { return shape_.output_width; }
  // About one for every 40 ms.
  static std::size_t tokens_of(std::size_t samples);
  std::vector<float> encode(std::span<const float> samples, Reporter& reporter) const;

 private:
  Encoder(const host::Runtime& runtime, const cact::Component& component);

  std::vector<float> log_mel(std::span<const float> samples) const;
  // `x` is by time, frequency and channel, as the result is.
  std::vector<float> subsample(std::size_t index, std::span<const float> x, std::size_t bands,
                               std::size_t channels) const;

  Shape shape_;
  MelSpectrum spectrum_;
  Graphs graphs_;
  std::array<host::Program, 2> convolutions_;
  host::Program conformer_;
};

}  // namespace nopal::speech::gemma4
