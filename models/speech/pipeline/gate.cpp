#include "models/speech/pipeline/gate.h"

namespace nopal::speech {
namespace {

// The makers' rules: a dip shorter than the first is part of a burst, and a burst shorter than the second is a noise.
constexpr std::size_t kShortestPause = frames_in(128), kShortestSpeech = frames_in(256);
// The detector is late for a word that begins softly.
constexpr std::size_t kLead = frames_in(320);

}  // namespace

bool Gate::is_speech(const Mark& mark) {
  const bool is_voiced = mark.voice >= (burst_ > 0 ? kOffset : kOnset);
  quiet_ = is_voiced ? 0 : quiet_ + 1;
  burst_ = is_voiced || (burst_ > 0 && quiet_ < kShortestPause) ? burst_ + 1 : 0;
  return is_voiced && (burst_ >= kShortestSpeech || mark.is_certain() || (is_open() && mark.voice >= kOnset));
}

void Gate::push(const Frame& frame, std::vector<Frame>& passed) {
  held_.push_back(frame);
  if (is_speech(frame)) {
    tail_left_ = tail_;
  } else if (is_open()) {
    --tail_left_;
  } else {
    while (held_.size() > burst_ + kLead) held_.pop_front();
    return;
  }
  passed.insert(passed.end(), held_.begin(), held_.end());
  held_.clear();
}

}  // namespace nopal::speech
