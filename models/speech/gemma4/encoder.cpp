#include "models/speech/gemma4/encoder.h"

#include <algorithm>
#include <cmath>

#include "host/execution/executor.h"
#include "models/speech/recognizer.h"
#include "plugin-api/kit/layout.h"
#include "support/json.h"

namespace nopal::speech::gemma4 {
namespace {

constexpr std::size_t kFrameSamples = 320, kHopSamples = 160, kTransformSize = 512;
constexpr float kMelFloor = 1e-3F;
constexpr std::uint32_t kStepTokens = 120, kMaxTokens = kMaxSeconds * kSampleRate / kHopSamples / 4;

// The first frame is centred on the first sample, and each needs one sample beyond its end.
std::size_t frames_of(std::size_t samples) { return samples == 0 ? 0 : (samples - 1) / kHopSamples; }

std::vector<float> padded_window() {
  std::vector<float> window = hann_window(kFrameSamples, kFrameSamples);
  window.resize(kTransformSize);
  return window;
}

host::Program place(const host::Runtime& runtime, kit::Graph& graph, kit::Tensor output, std::uint32_t step,
                    std::uint32_t context) {
  return {runtime, graph, {output}, kit::make_limits(step, 1, 1, context)};
}

void run_step(host::Executor& executor, host::SequenceState& state, std::size_t rows, const void* input, void* output) {
  const host::Step step{&state, static_cast<std::uint32_t>(rows), 0};
  executor.run(host::Phase::kPrefill, {&step, 1}, {&input, 1}, {&output, 1});
}

}  // namespace

Encoder::Encoder(const host::Runtime& runtime, const cact::Component& component)
    : shape_(JsonFields(component.settings(), component.file_name()).at("config")),
      spectrum_(padded_window(), shape_.bands, MelKind::kHtkMagnitude),
      graphs_(shape_, component.lookup()),
      convolutions_{place(runtime, graphs_.convolutions[0], graphs_.convolved[0], shape_.bands, shape_.bands),
                    place(runtime, graphs_.convolutions[1], graphs_.convolved[1], shape_.bands, shape_.bands)},
      conformer_(place(runtime, graphs_.conformer, graphs_.rows, kStepTokens, kMaxTokens)) {}

std::size_t Encoder::tokens_of(std::size_t samples) { return kit::ceil_div(frames_of(samples), 4); }

std::vector<float> Encoder::encode(std::span<const float> samples, Reporter& reporter) const {
  const std::vector<float> x =
      subsample(1, subsample(0, log_mel(samples), shape_.bands, 1), shape_.bands / 2, shape_.channels[0]);
  const std::size_t tokens = tokens_of(samples.size()), input_width = conformer_.inputs()[0]->width;
  std::vector<float> rows(tokens * width());
  host::Executor executor(conformer_);
  host::SequenceState state(graphs_.conformer, conformer_.limits());
  for (std::size_t done = 0; done < tokens; done = state.position()) {
    run_step(executor, state, std::min<std::size_t>(kStepTokens, tokens - done), &x[done * input_width],
             &rows[done * width()]);
    reporter.progress("listening", state.position(), static_cast<double>(tokens));
  }
  return rows;
}

std::vector<float> Encoder::log_mel(std::span<const float> samples) const {
  std::vector<float> padded(kFrameSamples / 2 + samples.size() + kTransformSize);
  std::ranges::copy(samples, padded.begin() + kFrameSamples / 2);
  std::vector<float> mel = spectrum_.measure(conformer_.runtime().team(), padded, kHopSamples);
  mel.resize(frames_of(samples.size()) * shape_.bands);
  for (float& value : mel) value = std::log(value + kMelFloor);
  return mel;
}

std::vector<float> Encoder::subsample(std::size_t index, std::span<const float> x, std::size_t bands,
                                      std::size_t channels) const {
  constexpr std::size_t kArea = std::size_t{kKernelSide} * kKernelSide;
  const std::size_t frames = x.size() / (bands * channels), places = bands / 2,
                    outputs = places * shape_.channels[index];
  std::vector<float> y(kit::ceil_div(frames, 2) * outputs), under_kernels(places * channels * kArea);
  host::Executor executor(convolutions_[index]);
  host::SequenceState state(graphs_.convolutions[index], convolutions_[index].limits());
  for (std::size_t time = 0; 2 * time < frames; ++time) {
    for (std::size_t i = 0; i < places * kArea; ++i) {
      // Before the first frame or band, these wrap around to beyond the last.
      const std::size_t frame = 2 * time + i % kArea / kKernelSide - 1, band = 2 * (i / kArea) + i % kKernelSide - 1;
      float* target = &under_kernels[i / kArea * channels * kArea + i % kArea];
      for (std::size_t c = 0; c < channels; ++c)
        target[c * kArea] = frame < frames && band < bands ? x[(frame * bands + band) * channels + c] : 0;
    }
    state.rewind(0);
    run_step(executor, state, places, under_kernels.data(), &y[time * outputs]);
  }
  return y;
}

}  // namespace nopal::speech::gemma4
