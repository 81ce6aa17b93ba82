#include "models/speech/pipeline/transcriber.h"

#include <algorithm>

namespace nopal::speech {

Transcriber::Transcriber(const Family& family, Options options, Sink sink)
    : family_(family), options_(std::move(options)), sink_(std::move(sink)), recognizer_(family.start(options_)) {}

void Transcriber::push(std::span<const Frame> frames, Reporter& reporter) {
  for (const Frame& frame : frames) {
    seconds_read_ = (frame.index + 1) * kFrameSeconds;
    std::optional<Piece> piece = packer_.push(frame);
    if (!piece) continue;
    pieces_.push_back(std::move(*piece));
    // The first goes alone, since it settles the language. After a break, the next may be a long time coming.
    if (!has_heard_speech_ || !packer_.start() || pieces_.size() >= recognizer_->batch()) recognize(reporter);
  }
}

void Transcriber::finish(Reporter& reporter) {
  if (std::optional<Piece> piece = packer_.finish()) pieces_.push_back(std::move(*piece));
  if (!pieces_.empty()) recognize(reporter);
}

double Transcriber::seconds_done() const {
  return pieces_.empty() ? packer_.start().value_or(seconds_read_) : pieces_.front().start();
}

void Transcriber::recognize(Reporter& reporter) {
  std::vector<Samples> audio(pieces_.size());
  std::ranges::transform(pieces_, audio.begin(), &Piece::samples);
  std::vector<std::vector<Segment>> heard = recognizer_->transcribe(audio, reporter);
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    for (Segment& segment : heard.at(i)) {
      if (!pieces_[i].bears_out(segment)) continue;
      const Samples samples = pieces_[i].samples_of(segment);
      pieces_[i].restore_times(segment);
      segment.start = std::max(segment.start, last_end_);
      last_end_ = segment.end = std::max(segment.end, segment.start + kFrameSeconds);
      has_heard_speech_ = true;
      sink_(std::move(segment), samples);
    }
  }
  pieces_.clear();
  // It has taken its language from music or noise.
  if (!has_heard_speech_) recognizer_ = family_.start(options_);
}

}  // namespace nopal::speech
