#include "models/speech/speakers/encoder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "host/execution/executor.h"
#include "models/cact/component.h"
#include "models/speech/lstm.h"

namespace nopal::speech::speakers {
namespace {

constexpr std::size_t kWindow = 400, kHop = 160;
constexpr auto kMaxClipSamples = static_cast<std::size_t>(2 * kClipSeconds * kSampleRate);
constexpr std::uint32_t kMemoryWidth = 2 * kLayers * kWidth;
// The bands are powers, not logarithms, so every clip is brought to one level: 24 dB below full scale.
constexpr float kLevel = 0.063F, kMinPower = 1e-10F;

}  // namespace

EncoderGraph::EncoderGraph(cact::TensorLookup lookup) : graph(std::move(lookup), kComponent) {
  graph.begin_layer("speakers");
  const kit::Tensor bands = graph.input("bands", NPL_F32, kBands);
  const LstmStep step = lstm_step(graph, bands, graph.input("memory", NPL_F32, kMemoryWidth), "lstm", kLayers);
  outputs = {graph.activation(NPL_RELU, graph.linear(step.output, "linear", kWidth, true)), step.memory};
}

Encoder::Encoder(const host::Runtime& runtime, const cact::Reader& reader) try
    : spectrum_(hann_window(kWindow, kWindow), kBands),
      network_(cact::Component(reader, kComponent).lookup()),
      program_(runtime, network_.graph, network_.outputs, kit::make_limits(kBatch, 1, 1, kBatch)) {
} catch (const kit::ShapeError& error) {
  cact::fail_misfit(error);
}

std::vector<float> Encoder::features(Samples clip) const {
  std::vector<float> samples(std::clamp(clip.size(), kWindow, kMaxClipSamples));
  std::copy_n(clip.begin(), std::min(clip.size(), samples.size()), samples.begin());
  const float power = std::inner_product(samples.begin(), samples.end(), samples.begin(), 0.0F) / samples.size();
  const float gain = kLevel / std::sqrt(std::max(power, kMinPower));
  for (float& sample : samples) sample *= gain;
  return spectrum_.measure(program_.runtime().team(), samples, kHop);
}

std::vector<Embedding> Encoder::embed(std::span<const std::vector<float>> clips) const {
  // Longest first, so that the clips that still run are always the first rows. The others keep their last output.
  std::vector<std::size_t> order(clips.size());
  for (std::size_t i = 0; i < clips.size(); ++i) {
    std::size_t rank = 0;
    for (std::size_t j = 0; j < clips.size(); ++j)
      rank += std::pair(clips[j].size(), j) > std::pair(clips[i].size(), i);
    order[rank] = i;
  }
  host::Executor executor(program_);
  host::SequenceState state(network_.graph, program_.limits());
  std::vector<float> bands(clips.size() * kBands), memory(clips.size() * kMemoryWidth), next_memory(memory.size());
  std::vector<Embedding> sorted(clips.size()), embeddings(clips.size());
  for (std::size_t first = 0;; first += kBands) {
    std::uint32_t rows = 0;
    for (; rows < clips.size() && first < clips[order[rows]].size(); ++rows) {
      std::copy_n(&clips[order[rows]][first], kBands, &bands[std::size_t{rows} * kBands]);
    }
    if (rows == 0) break;
    state.rewind(0);
    executor.run(host::Phase::kPrefill, std::array{host::Step{&state, rows, 0}},
                 std::array<const void*, 2>{bands.data(), memory.data()},
                 std::array<void*, 2>{sorted.data(), next_memory.data()});
    memory.swap(next_memory);
  }
  for (std::size_t row = 0; row < clips.size(); ++row) normalize(embeddings[order[row]] = sorted[row]);
  return embeddings;
}

float dot(const Embedding& a, const Embedding& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0F); }

void normalize(Embedding& embedding) {
  const float length = std::sqrt(dot(embedding, embedding));
  for (float& value : embedding) value = std::isnormal(length) ? value / length : 0;
}

}  // namespace nopal::speech::speakers
