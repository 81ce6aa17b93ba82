// Has the cloud transcribe speech again, if its confidence is low and the policy allows it.
#pragma once

#include <optional>
#include <string>

#include <cmath>
#include <functional>
#include <vector>

#include "engine/runtime.h"
#include "engine/speech/recent_audio.h"
#include "engine/speech/transcript.h"
#include "models/speech/recognizer.h"
#include "router/policy.h"

namespace nopal::engine {

// The confidence below which the owner lets a segment go to the cloud.
double speech_threshold(const router::Policy& owner);

// Passes a recording's segments on, and has the cloud transcribe the doubtful ones again. It sends whole utterances,
// because a segment's times may leave out the very sounds that it stands for.
class SpeechHandoff {
 public:
  using Sink = std::function<void(TranscriptSegment)>;

  // The router, the policy and the call must outlive it.
  SpeechHandoff(router::Router& router, const router::Policy& policy, Sink sink, CallContext& call)
      : router_(router), policy_(policy), sink_(std::move(sink)), call_(call) {}

  // The recording's next samples, before their segments.
  void add(speech::Samples samples);
  // A failure of the cloud is a warning in hybrid mode, and an error in cloud mode.
  void push(speech::Segment segment);
  // No segment that starts before this time is still to come.
  void advance_to(double seconds);
  // When the first segment that it has not passed on starts.
  double seconds_done() const { return utterance_.empty() ? HUGE_VAL : utterance_[0].start; }

 private:
  void end_utterance(double next_start);
  std::optional<std::string> ask_cloud(const speech::Segment& utterance, speech::Samples samples);

  router::Router& router_;
  const router::Policy& policy_;
  Sink sink_;
  CallContext& call_;
  RecentAudio audio_;
  std::vector<speech::Segment> utterance_;
  double last_end_ = 0;  // of the utterance before
};

}  // namespace nopal::engine
