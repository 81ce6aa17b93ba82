#include "models/speech/pipeline/packer.h"

#include <algorithm>

namespace nopal::speech {
namespace {

constexpr std::size_t kMostFrames = kLongestPiece / kFrameSamples;
constexpr std::size_t kTail = frames_in(320);
// What follows a pause as long as this starts a new piece, so that no subtitle hangs over it.
constexpr std::size_t kBreak = frames_in(10'000);

// A pause between sentences is a better place to cut than one between words: each second of it, up to the length of a
// breath, is worth this many seconds of unused window.
constexpr std::size_t kBreath = frames_in(480), kPauseWorth = 12;
constexpr std::size_t kLastResort = frames_in(3000);

// In the middle of the best pause of the second half; failing that, where the voice is weakest near the end.
std::size_t best_cut(std::span<const Frame> frames) {
  std::size_t best = 0, best_merit = 0, pause = 0;
  for (std::size_t end = frames.size() / 2; end <= frames.size(); ++end) {
    pause = frames[end - 1].is_voiced() ? 0 : pause + 1;
    const std::size_t middle = end - pause / 2, merit = middle + kPauseWorth * std::min(pause, kBreath);
    if (pause == 0 || merit < best_merit) continue;
    best = middle;
    best_merit = merit;
  }
  if (best > 0) return best;
  const std::span<const Frame> last = frames.last(kLastResort);
  return &*std::ranges::min_element(last, {}, &Frame::voice) - frames.data();
}

}  // namespace

Packer::Packer() : gate_(kTail) {}

std::optional<Piece> Packer::push(const Frame& frame) {
  gate_.push(frame, frames_);
  if (frames_.size() > kMostFrames) return cut(best_cut(std::span(frames_).first(kMostFrames)));
  if (!frames_.empty() && frame.index - frames_.back().index >= kBreak) return finish();
  return {};
}

std::optional<Piece> Packer::finish() { return cut(frames_.size()); }

std::optional<double> Packer::start() const {
  if (frames_.empty()) return {};
  return frames_.front().index * kFrameSeconds;
}

std::optional<Piece> Packer::cut(std::size_t count) {
  const std::span<const Frame> taken(frames_.data(), count);
  std::optional<Piece> piece;
  // A cut may have left only the margin after a voice.
  if (std::ranges::any_of(taken, &Frame::is_voiced)) piece.emplace(taken);
  frames_.erase(frames_.begin(), frames_.begin() + count);
  return piece;
}

}  // namespace nopal::speech
