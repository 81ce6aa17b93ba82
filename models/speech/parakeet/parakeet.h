// A Parakeet model placed on backends: a FastConformer, with a CTC head or a transducer.
#pragma once

#include "host/execution/program.h"
#include "models/cact/component.h"
#include "models/speech/parakeet/features.h"
#include "models/speech/parakeet/graphs.h"
#include "text/tokenizer/tokenizer.h"

namespace nopal::speech::parakeet {

struct PlacedNetwork {
  PlacedNetwork(const host::Runtime& runtime, Network made, std::uint32_t rows)
      : network(std::move(made)),
        program(runtime, network.graph, network.outputs, kit::make_limits(rows, 1, 1, rows)) {}

  Network network;
  const host::Program program;
};

class Parakeet : public Family {
 public:
  // The runtime and the component's file must outlive it.
  Parakeet(const host::Runtime& runtime, const cact::Component& component);

  std::unique_ptr<Recognizer> start(const Options& options) const override;
  std::size_t encoder_width() const override { return shape.encoder.width; }
  std::vector<const host::Program*> programs() const override;

  const Shape shape;
  const text::Tokenizer tokenizer;
  const Spectrogram spectrogram;

  // The last two only with a transducer.
  enum Part : std::uint8_t { kFirstSubsampling, kSecondSubsampling, kConformer, kPredictor, kJoint };
  const std::deque<PlacedNetwork>& parts() const { return parts_; }

 private:
  std::deque<PlacedNetwork> parts_;
};

}  // namespace nopal::speech::parakeet
