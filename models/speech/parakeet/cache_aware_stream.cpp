#include "models/speech/parakeet/cache_aware_stream.h"

#include <algorithm>
#include <cmath>

namespace nopal::speech::parakeet {
namespace {

// A frame depends on the audio of so many before it.
constexpr std::size_t kSubsamplingReach = 3;

}  // namespace

Captions CacheAwareStream::transcribe_live(Samples fresh, bool is_end, Reporter& reporter) {
  buffer_.insert(buffer_.end(), fresh.begin(), fresh.end());
  while (step(is_end)) reporter.progress("decoding", 0, 1);

  Captions captions;
  std::size_t confirmed = 0;
  for (const DecodedWord& word : decode_words(engine_.model().tokenizer, open_, INFINITY)) {
    if (!is_end && word.end_token == open_.size()) {
      captions.pending = word.text;
    } else {
      captions.confirmed.push_back(word);
      confirmed = word.end_token;
    }
  }
  open_.erase(open_.begin(), is_end ? open_.end() : open_.begin() + static_cast<std::ptrdiff_t>(confirmed));
  if (is_end) {
    buffer_.clear();
    dropped_frames_ = cached_end_ = 0;
    decoder_ = Decoder(engine_);
  }
  return captions;
}

bool CacheAwareStream::step(bool is_end) {
  const Shape::Encoder& shape = engine_.model().shape.encoder;
  const std::size_t samples = dropped_frames_ * kFrameSamples + buffer_.size();
  const auto whole_chunks = [&](std::size_t frames) { return frames - frames % shape.chunk_frames; };
  // A frame is complete once the window at its start is.
  const std::size_t ready = is_end ? shape.subsampled(samples / kHop)
                                   : whole_chunks((samples + kFrameSamples - kTransform / 2) / kFrameSamples);
  const std::size_t end = std::min(ready, cached_end_ + whole_chunks(kFrames - shape.left_frames));
  if (end <= cached_end_ || samples < 2 * kHop) return false;

  // A full cache starts again, from the left context.
  const bool is_full = cached_end_ > 0 && engine_.frames_cached() + end - cached_end_ > kFrames;
  const std::size_t first = is_full ? cached_end_ - shape.left_frames : cached_end_;
  const std::size_t origin = first - std::min(first, kSubsamplingReach);
  const Samples audio = Samples(buffer_).subspan((origin - dropped_frames_) * kFrameSamples);
  const Image image = engine_.subsample(audio.first(std::min(audio.size(), (end - origin) * kFrameSamples)));
  const std::size_t width = shape.frame_width();
  engine_.encode_frames(std::span(image.values).subspan((first - origin) * width, (end - first) * width),
                        cached_end_ > 0 && !is_full);
  decoder_.move_to(cached_end_ - first);
  for (Emission emission : decoder_.decode(end - first)) {
    emission.begin += first;
    emission.end += first;
    open_.push_back(emission);
  }
  cached_end_ = end;
  const std::size_t spent =
      end - dropped_frames_ - std::min(end - dropped_frames_, shape.left_frames + kSubsamplingReach);
  dropped_frames_ += spent;
  buffer_.erase(buffer_.begin(), buffer_.begin() + static_cast<std::ptrdiff_t>(spent * kFrameSamples));
  return true;
}

}  // namespace nopal::speech::parakeet
