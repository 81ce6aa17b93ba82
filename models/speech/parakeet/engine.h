// Runs a Parakeet model's networks, and holds the memory for that.
#pragma once

#include "host/execution/executor.h"
#include "models/speech/parakeet/parakeet.h"

namespace nopal::speech::parakeet {

// What a transducer expects after the tokens so far.
struct Prediction {
  std::vector<float> values;
  std::vector<float> memory;  // empty before the first
};

class Engine {
 public:
  explicit Engine(const Parakeet& model);

  const Parakeet& model() const { return model_; }

  // Encodes up to kMaxChunkSamples samples, and returns the number of frames.
  std::size_t encode(Samples samples);
  // The two halves of that. Only a cache-aware model `continues` after whole chunks, up to kFrames in all.
  Image subsample(Samples samples);
  void encode_frames(std::span<const float> frames, bool continues);
  std::size_t frames_cached() const { return runners_[Parakeet::kConformer].state.position(); }
  // Of the last call's frames: the last layer's output, and the head's.
  std::span<const float> encoded() const { return encoded_; }
  std::span<const float> headed() const { return headed_; }

  Prediction predict(const Prediction& before, text::Token token);
  // Valid until the next call. A CTC head needs no prediction.
  std::span<const float> logits(std::size_t frame, const Prediction& prediction);

  std::vector<const host::Backend*> backends() const;

 private:
  struct Runner {
    explicit Runner(const PlacedNetwork& part)
        : executor(part.program), state(part.network.graph, part.program.limits()) {}

    host::Executor executor;
    host::SequenceState state;
  };

  void run(Parakeet::Part part, std::size_t rows, std::initializer_list<const void*> inputs,
           std::initializer_list<void*> outputs, bool continues = false);
  std::vector<float> chunk_mask(std::size_t first, std::size_t count) const;
  Image subsample(Parakeet::Part part, const Image& image);
  std::size_t output_width(Parakeet::Part part) const { return model_.parts()[part].network.outputs.back()->width; }

  const Parakeet& model_;
  std::deque<Runner> runners_;
  std::vector<float> encoded_;
  std::vector<float> headed_;
  std::vector<float> logits_;
};

}  // namespace nopal::speech::parakeet
