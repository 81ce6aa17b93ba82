// Whisper as three graphs: the encoder, the keys and values that the decoder takes from it, and the decoder.
#pragma once

#include <utility>
#include <vector>

#include "models/cact/builder.h"
#include "support/json_fwd.h"

namespace nopal {
class JsonFields;
}

namespace nopal::speech::whisper {

// The encoder's rows: 30 seconds of 20 ms.
constexpr std::uint32_t kFrames = 1500;
// Of each of the stem's two convolutions, which are run as matmuls. The second has a stride of two.
constexpr std::uint32_t kTaps = 3;

constexpr const char* kStemModule = "model.encoder.conv1";
constexpr const char* kStridedModule = "model.encoder.conv2";

struct Shape {
  struct Stack {
    std::uint32_t layers;
    std::uint32_t heads;
    std::uint32_t hidden_width;
  };

  explicit Shape(const JsonFields& config);

  // What the first convolution sees at one place: its columns of the spectrogram, then a 1 for its bias. All zeros
  // give zeros, which is how the second convolution gets its padding.
  std::uint32_t patch_width() const { return kTaps * bands + 1; }
  // A frame has a patch for each tap of the second convolution.
  std::uint32_t stem_width() const { return kTaps * patch_width(); }

  std::uint32_t bands;
  std::uint32_t width;
  std::uint32_t vocabulary;
  std::uint32_t text_positions;
  Stack encoder;
  Stack decoder;
};

// Layer and head.
using Heads = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

// Inputs: the stem's rows, and positions. It takes all of a window in one step.
struct EncoderGraph {
  EncoderGraph(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type);

  cact::Builder graph;
  kit::Tensor output;
};

// Input: the encoder's output. It has one state for each layer of the decoder.
cact::Builder memory_graph(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type);

// Inputs: tokens, and positions.
struct DecoderGraph {
  DecoderGraph(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type, const Heads& aligned);

  cact::Builder graph;
  std::vector<const npl_state*> memories;
  // The logits of the wanted rows; then, for every token, the attention of the aligned heads, a layer's at a time.
  std::vector<kit::Tensor> outputs{nullptr};
};

}  // namespace nopal::speech::whisper
