// A recording of any length, in memory that does not grow.
#pragma once

#include <functional>
#include <memory>

#include "models/speech/pipeline/packer.h"

namespace nopal::speech {

class Transcriber {
 public:
  // Gets each segment in order, with the recording's times, and the audio that it was heard in.
  using Sink = std::function<void(Segment segment, Samples audio)>;

  // The family must outlive it.
  Transcriber(const Family& family, Options options, Sink sink);

  void push(std::span<const Frame> frames, Reporter& reporter);
  void finish(Reporter& reporter);

  // Up to when the sink has had everything.
  double seconds_done() const;
  const Recognizer& recognizer() const { return *recognizer_; }

 private:
  void recognize(Reporter& reporter);

  const Family& family_;
  Options options_;
  Sink sink_;
  std::unique_ptr<Recognizer> recognizer_;
  Packer packer_;
  std::vector<Piece> pieces_;
  double seconds_read_ = 0;
  double last_end_ = 0;
  bool has_heard_speech_ = false;
};

}  // namespace nopal::speech
