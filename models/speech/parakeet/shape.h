// The sizes of a Parakeet model, from its config.json.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "models/speech/recognizer.h"
#include "text/tokenizer/token.h"

namespace nopal {
class JsonFields;
}

namespace nopal::speech::parakeet {

constexpr std::size_t kHop = 160;
// Three convolutions of 3 by 3 each halve the spectrogram, in time and in frequency.
constexpr std::uint32_t kKernel = 3, kTaps = kKernel * kKernel, kSubsampling = 8;
constexpr std::size_t kFrameSamples = kHop * kSubsampling;
constexpr std::uint32_t kFrames = kMaxChunkSamples / kFrameSamples;
// From one frame to another, either way.
constexpr std::uint32_t kDistances = 2 * kFrames - 1;

// What a convolution of stride 2 leaves, with `lead` zeros before its input and one after.
constexpr std::size_t halved(std::size_t size, std::size_t lead) { return (size + lead) / 2; }

// By the model_type of its config.json.
bool is_parakeet(std::string_view type);

struct Shape {
  explicit Shape(const JsonFields& config);

  struct Encoder {
    std::uint32_t head_width() const { return width / heads; }
    // Its convolutions are causal, and its attention sees only to the end of a chunk. So no frame is encoded twice.
    bool is_cache_aware() const { return chunk_frames > 0; }
    std::size_t lead() const { return is_cache_aware() ? kKernel - 1 : kKernel / 2; }
    std::size_t subsampled(std::size_t size) const { return halved(halved(halved(size, lead()), lead()), lead()); }
    std::uint32_t frame_width() const { return subsampled(bands) * channels; }

    std::uint32_t bands;
    std::uint32_t channels;  // while subsampling
    std::uint32_t layers;
    std::uint32_t width;
    std::uint32_t heads;
    std::uint32_t hidden_width;
    std::uint32_t conv_taps;
    bool scales_input;
    bool linear_biases;
    bool conv_biases;
    std::uint32_t chunk_frames = 0;
    std::uint32_t left_frames = 0;  // that a chunk sees before it: a whole number of chunks
  };

  // An RNN-T, or a token-and-duration transducer.
  struct Transducer {
    // Each LSTM layer's output and cell.
    std::uint32_t memory_width() const { return 2 * layers * width; }

    std::uint32_t layers;
    std::uint32_t width;
    std::uint32_t most_tokens_a_frame;
    std::vector<std::uint32_t> durations;  // in frames; none in an RNN-T
  };

  Encoder encoder;
  std::optional<Transducer> transducer;  // none with a CTC head
  std::uint32_t vocabulary;
  text::Token blank;
};

}  // namespace nopal::speech::parakeet
