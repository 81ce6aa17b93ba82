// Live captions. The recognizer hears only utterances, so silence costs no more than the detector does.
#pragma once

#include <memory>

#include "models/speech/pipeline/gate.h"

namespace nopal::speech {

class Captioner {
 public:
  // It listens once for each `step` seconds of speech. The family must outlive it.
  Captioner(const Family& family, Options options, double step);

  // `confirmed` is what these frames add, and `pending` is all that is pending. The end closes the utterance, and
  // more may follow it. A call that fails loses what was not yet confirmed.
  Captions push(std::span<const Frame> frames, bool is_end, Reporter& reporter);

  const Recognizer& recognizer() const { return *recognizer_; }

 private:
  void advance(const Frame& frame, Reporter& reporter);
  void close_utterance(Reporter& reporter);
  void listen(bool is_end, Reporter& reporter);
  std::string hear_out(Reporter& reporter);
  void forget_utterance();

  const Family& family_;
  Options options_;
  double step_;
  std::unique_ptr<Recognizer> recognizer_;
  Gate gate_;
  std::vector<Frame> unheard_;
  bool is_speech_ = false;  // the utterance is known not to be a noise
  bool has_heard_speech_ = false;
  // The audio that has piled up, if it comes in real time, while the calls were at work.
  double seconds_behind_ = 0;
  Captions captions_;
};

}  // namespace nopal::speech
