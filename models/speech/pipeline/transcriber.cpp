#include "models/speech/pipeline/transcriber.h"

#include <algorithm>

#include "models/speech/pipeline/coverage.h"

namespace nopal::speech {
namespace {

constexpr int kMaxRetries = 4;

}  // namespace

Transcriber::Transcriber(const Family& family, Options options, Sink sink, std::optional<Checkpoint> checkpoint)
    : family_(family),
      options_(std::move(options)),
      sink_(std::move(sink)),
      checkpoint_(std::move(checkpoint)),
      recognizer_(family.start(options_)) {}

void Transcriber::push(std::span<const Frame> frames, Reporter& reporter) {
  for (const Frame& frame : frames) {
    seconds_read_ = frame.end();
    std::optional<Chunk> chunk = chunker_.push(frame);
    if (!chunk) continue;
    chunks_.push_back(std::move(*chunk));
    // Do not wait for a full batch at the first chunk, which sets the language, or after a long pause.
    if (!has_heard_speech_ || !chunker_.start() || chunks_.size() >= recognizer_->batch()) recognize(reporter);
  }
}

void Transcriber::finish(Reporter& reporter) {
  if (std::optional<Chunk> chunk = chunker_.finish()) chunks_.push_back(std::move(*chunk));
  if (!chunks_.empty()) recognize(reporter);
}

double Transcriber::seconds_done() const {
  return chunks_.empty() ? chunker_.start().value_or(seconds_read_) : chunks_.front().start();
}

void Transcriber::recognize(Reporter& reporter) {
  transcribe(chunks_, kMaxRetries, reporter);
  chunks_.clear();
  // Restart, since the language was detected from music or noise.
  if (!has_heard_speech_) recognizer_ = family_.start(options_);
}

void Transcriber::transcribe(std::span<const Chunk> chunks, int retries_left, Reporter& reporter) {
  std::vector<Samples> audio(chunks.size());
  std::ranges::transform(chunks, audio.begin(), &Chunk::samples);
  Checkpoint::Transcripts transcribed = restore_or_transcribe(audio, reporter);
  for (std::size_t i = 0; i < chunks.size(); ++i)
    deliver(chunks[i], std::move(transcribed.at(i)), retries_left, reporter);
}

Checkpoint::Transcripts Transcriber::restore_or_transcribe(std::span<const Samples> audio, Reporter& reporter) {
  if (auto saved = checkpoint_ ? checkpoint_->find(audio) : std::nullopt) {
    for (const std::vector<Segment>& segments : *saved) {
      for (const Segment& segment : segments) recognizer_->add_language_evidence(segment);
    }
    return std::move(*saved);
  }
  Checkpoint::Transcripts transcribed = recognizer_->transcribe(audio, reporter);
  if (checkpoint_) checkpoint_->save(audio, transcribed);
  return transcribed;
}

// Models skip sentences, stop early and ignore a second language. They mostly hear such speech when it comes alone.
void Transcriber::deliver(const Chunk& chunk, std::vector<Segment> segments, int retries_left, Reporter& reporter) {
  std::erase_if(segments, [&](const Segment& segment) { return !chunk.confirms(segment, retries_left < kMaxRetries); });
  if (const std::vector<Chunk> parts = split_at_skip(chunk, segments); !parts.empty() && retries_left > 0) {
    return transcribe(parts, retries_left - 1, reporter);
  }
  const auto recover = [&](Scores missed) {
    if (missed.empty() || segments.empty() || retries_left == 0) return append_gaps(missed, gaps_);
    transcribe(std::array{chunk.part(missed)}, retries_left - 1, reporter);
  };

  double covered = 0;
  for (Segment& segment : segments) {
    recover(missed_speech(chunk.between(covered, segment.start), &segment != &segments.front(), true));
    covered = std::max(covered, segment.end);
    chunk.restore_times(segment);
    segment.start = std::max(segment.start, last_end_);
    last_end_ = segment.end = std::max(segment.end, segment.start + kFrameSeconds);
    has_heard_speech_ = true;
    sink_(std::move(segment));
  }
  recover(missed_speech(chunk.between(covered, chunk.seconds()), !segments.empty(), false));
}

}  // namespace nopal::speech
