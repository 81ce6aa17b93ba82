#include "engine/speech/handoff.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "router/cloud/transcription.h"
#include "router/router.h"
#include "support/strings.h"

namespace nopal::engine {

namespace {

constexpr double kMarginSeconds = 0.5;

// After a pause, or between two sentences that can each stand alone.
bool starts_utterance(const speech::Segment& next, std::span<const speech::Segment> before) {
  constexpr double kPauseSeconds = 0.3, kMinSeconds = 1, kMaxSeconds = 30;
  const speech::Segment& last = before.back();
  if (next.start - last.end >= kPauseSeconds || next.language != last.language ||
      next.end - before[0].start > kMaxSeconds)
    return true;
  const bool has_ended =
      std::ranges::any_of(std::array{".", "?", "!", "。"}, [&](const char* mark) { return last.text.ends_with(mark); });
  return has_ended && last.end - before[0].start >= kMinSeconds && next.end - next.start >= kMinSeconds;
}

}  // namespace

double speech_threshold(const router::Policy& owner) {
  return owner.speech_threshold.value_or(owner.threshold.value_or(router::kDefaultThreshold));
}

void SpeechHandoff::add(speech::Samples samples) {
  if (policy_.mode != router::Mode::kLocal) audio_.add(samples);
}

void SpeechHandoff::push(speech::Segment segment) {
  if (policy_.mode == router::Mode::kLocal) return sink_({std::move(segment)});
  if (!utterance_.empty() && starts_utterance(segment, utterance_)) end_utterance(segment.start);
  utterance_.push_back(std::move(segment));
}

void SpeechHandoff::advance_to(double seconds) {
  if (!utterance_.empty() && seconds > utterance_.back().end + kMarginSeconds) end_utterance(HUGE_VAL);
  if (std::isinf(seconds)) return;
  audio_.forget_before((utterance_.empty() ? seconds : utterance_[0].start) - 2 * kMarginSeconds);
}

void SpeechHandoff::end_utterance(double next_start) {
  std::vector<speech::Segment> parts = std::exchange(utterance_, {});
  speech::Segment whole{{"", parts[0].start, parts.back().end, 1}, {}, parts[0].language};
  for (const speech::Segment& part : parts) {
    whole.text += part.text;
    whole.confidence = std::min(whole.confidence, part.confidence);
  }
  // The clip reaches into the pauses on both sides, but not into a neighbour's words.
  const speech::Samples clip =
      audio_.between(std::max(whole.start - kMarginSeconds, std::exchange(last_end_, whole.end)),
                     std::min(whole.end + kMarginSeconds, next_start));
  if (const std::optional<std::string> text = ask_cloud(whole, clip)) {
    whole.text = (whole.text.starts_with(' ') ? " " : "") + *text;
    return sink_({std::move(whole), true});
  }
  for (speech::Segment& part : parts) sink_({std::move(part)});
}

// The cloud's text, trimmed, or nothing if the local text stands.
std::optional<std::string> SpeechHandoff::ask_cloud(const speech::Segment& utterance, speech::Samples samples) {
  if (samples.empty()) return {};
  const bool is_cloud_mode = policy_.mode == router::Mode::kCloud;
  router::Decision decision{"speech", policy_.mode, *policy_.threshold, utterance.confidence};
  std::string text;
  if (is_cloud_mode || utterance.confidence < decision.threshold) {
    decision.cause = is_cloud_mode ? "mode" : "low_confidence";
    // The local transcript is searched, but it is too doubtful to vouch for the audio.
    const router::Kinds audio = router::Kinds().set(router::kAudio);
    const router::Content content{.kinds = audio, .unsearchable = audio, .text = utterance.text};
    decision.obstacle = router_.hand_off(policy_, content, [&](router::CloudClient& cloud) {
      text = router::transcribe(cloud, samples, utterance.language, [&] { return call_.cancelled(); });
      if (trim(text).empty() && !trim(utterance.text).empty())
        throw router::CloudError("the cloud's transcript is empty");
    });
  }
  router_.record(decision, call_);
  if (decision.failed()) {
    if (is_cloud_mode) throw Error(ErrorKind::kNetwork, decision.obstacle->detail);
    call_.warn("a segment keeps its local text: " + decision.obstacle->detail);
  }
  if (!decision.handed_off()) return {};
  return std::string(trim(text));
}

}  // namespace nopal::engine
