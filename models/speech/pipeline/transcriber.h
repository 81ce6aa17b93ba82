// Transcribes a recording of any length in constant memory.
#pragma once

#include <functional>
#include <memory>

#include "models/speech/pipeline/checkpoint.h"
#include "models/speech/pipeline/chunker.h"

namespace nopal::speech {

class Transcriber {
 public:
  // Gets each segment in order, with the recording's times.
  using Sink = std::function<void(Segment segment)>;

  // The family must outlive it.
  Transcriber(const Family& family, Options options, Sink sink, std::optional<Checkpoint> checkpoint = {});

  void push(std::span<const Frame> frames, Reporter& reporter);
  void finish(Reporter& reporter);

  // The time in the recording up to which every segment has been delivered.
  double seconds_done() const;
  // What may be speech and has got no text, up to that time.
  const std::vector<Gap>& gaps() const { return gaps_; }
  const Recognizer& recognizer() const { return *recognizer_; }

 private:
  void recognize(Reporter& reporter);
  void transcribe(std::span<const Chunk> chunks, int retries_left, Reporter& reporter);
  Checkpoint::Transcripts restore_or_transcribe(std::span<const Samples> audio, Reporter& reporter);
  void deliver(const Chunk& chunk, std::vector<Segment> segments, int retries_left, Reporter& reporter);

  const Family& family_;
  Options options_;
  Sink sink_;
  std::optional<Checkpoint> checkpoint_;
  std::unique_ptr<Recognizer> recognizer_;
  Chunker chunker_;
  std::vector<Chunk> chunks_;
  std::vector<Gap> gaps_;
  double seconds_read_ = 0;
  double last_end_ = 0;
  bool has_heard_speech_ = false;
};

}  // namespace nopal::speech
