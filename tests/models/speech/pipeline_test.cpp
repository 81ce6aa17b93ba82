// The pipeline, between scripted probabilities and a scripted recognizer.
#include <gmock/gmock.h>

#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "models/speech/pipeline/captioner.h"
#include "models/speech/pipeline/transcriber.h"
#include "support/error.h"

namespace nopal::speech {
namespace {

constexpr float kSpeech = 1, kMusic = 0.9F, kSilence = 0;

// Each frame's samples are its probability, so the recognizer can tell what it is given.
struct Recording {
  Recording& add(float voice, double seconds) {
    for (long count = std::lround(seconds / kFrameSeconds); count > 0; --count) {
      Frame frame{{frames.size(), voice}};
      frame.samples.fill(voice);
      frames.push_back(frame);
    }
    return *this;
  }
  double seconds() const { return frames.size() * kFrameSeconds; }

  std::vector<Frame> frames;
};

double seconds_of(Samples samples) { return static_cast<double>(samples.size()) / kSampleRate; }

struct Script {
  double confidence = 0.4;
  double lateness = 0;  // of the segments' ends
  std::chrono::milliseconds listening_time{0};
  bool fails = false;
  bool skips_second = false;  // of a chunk's segments, if there are three or more

  int starts = 0;
  std::vector<std::size_t> batches;
  std::vector<std::vector<float>> chunks;
  std::vector<double> steps;
};

// Hears a segment in each stretch of sound, which lasts until the next begins.
class ScriptedRecognizer : public Recognizer {
 public:
  explicit ScriptedRecognizer(Script& script) : script_(script) {}

  std::size_t batch() const override { return 3; }
  std::span<const float> encode(Samples /*samples*/) override { return {}; }
  std::string language() const override { return "en"; }
  std::vector<const host::Backend*> backends() const override { return {}; }

  std::vector<std::vector<Segment>> transcribe(std::span<const Samples> chunks, Reporter& /*reporter*/) override {
    script_.batches.push_back(chunks.size());
    std::vector<std::vector<Segment>> transcribed;
    for (const Samples chunk : chunks) {
      script_.chunks.emplace_back(chunk.begin(), chunk.end());
      std::vector<Segment>& segments = transcribed.emplace_back();
      for (std::size_t at = 0; at < chunk.size(); at += kFrameSamples) {
        if (chunk[at] == 0 || (at > 0 && chunk[at - 1] > 0)) continue;
        const double start = seconds_of(chunk.first(at));
        if (!segments.empty()) segments.back().end = start + script_.lateness;
        segments.push_back({{" word.", start, seconds_of(chunk), script_.confidence}});
      }
      if (script_.skips_second && segments.size() > 2) segments.erase(segments.begin() + 1);
      for (Segment& segment : segments) segment.words = {segment};
    }
    return transcribed;
  }

  Captions transcribe_live(Samples fresh, bool is_end, Reporter& /*reporter*/) override {
    if (script_.fails) fail(ErrorKind::kCancelled, "cancelled");
    std::this_thread::sleep_for(script_.listening_time);
    script_.steps.push_back(seconds_of(fresh));
    utterance_seconds_ += seconds_of(fresh);
    if (!is_end) return {{}, " saying"};
    return {{{" said", 0, std::exchange(utterance_seconds_, 0)}}};
  }

 private:
  Script& script_;
  double utterance_seconds_ = 0;
};

struct Pipeline : testing::Test, Script, Family {
  std::unique_ptr<Recognizer> start(const Options& /*options*/) const override {
    ++script.starts;
    return std::make_unique<ScriptedRecognizer>(script);
  }
  std::size_t encoder_width() const override { return 0; }
  std::vector<const host::Program*> programs() const override { return {}; }

  std::vector<Segment> transcribe() {
    std::vector<Segment> segments;
    Transcriber transcriber(*this, {}, [&](const Segment& segment) { segments.push_back(segment); });
    transcriber.push(recording.frames, reporter);
    delivered_before_the_end = segments.size();
    transcriber.finish(reporter);
    gaps = transcriber.gaps();
    return segments;
  }

  // A frame at a time. Returns when each confirmation came.
  std::vector<double> caption(double step) {
    Captioner captioner(*this, {}, step);
    std::vector<double> times;
    for (const Frame& frame : recording.frames) {
      const CaptionChanges captions = captioner.push({&frame, 1}, &frame == &recording.frames.back(), reporter);
      gaps.insert(gaps.end(), captions.gaps.begin(), captions.gaps.end());
      if (!captions.confirmed.empty()) times.push_back((frame.index + 1) * kFrameSeconds);
    }
    return times;
  }

  Script& script = *this;
  Recording recording;
  Reporter reporter;
  std::vector<Gap> gaps;
  std::size_t delivered_before_the_end = 0;
};

TEST_F(Pipeline, FillsPiecesAndCutsThemInPauses) {
  for (int i = 0; i < 60; ++i) recording.add(kSpeech, 3.2).add(kSilence, 0.32);
  EXPECT_EQ(transcribe().size(), 60);
  EXPECT_GE(delivered_before_the_end, 56);
  EXPECT_EQ(batches, (std::vector<std::size_t>{1, 3, 3, 1}));
  for (const std::vector<float>& chunk : chunks) {
    EXPECT_EQ(chunk.back(), kSilence);
    EXPECT_LE(chunk.size(), kMaxChunkSamples);
    EXPECT_TRUE(seconds_of(chunk) > 27 || &chunk == &chunks.back());
  }
}

TEST_F(Pipeline, PrefersABreathToALaterDip) {
  recording.add(kSpeech, 26).add(kSilence, 0.5).add(kSpeech, 2).add(kSilence, 0.064).add(kSpeech, 10);
  transcribe();
  EXPECT_NEAR(seconds_of(chunks[0]), 26.25, 0.1);
}

TEST_F(Pipeline, LosesNothingOfSpeechWithoutPauses) {
  recording.add(kSpeech, 28.8).add(0.6F, kFrameSeconds).add(kSpeech, 70);
  transcribe();
  EXPECT_NEAR(seconds_of(chunks[0]), 28.8, 1e-6);
  double total = 0;
  for (const std::vector<float>& chunk : chunks) total += seconds_of(chunk);
  EXPECT_NEAR(total, recording.seconds(), 1e-6);
}

TEST_F(Pipeline, LeavesSilenceOutAndMapsTimesBack) {
  lateness = 0.1;  // so each reaches over the splice, into its neighbour
  std::vector<double> starts;
  for (const double pause : {64.0, 3.2, 6.4, 96.0}) {
    starts.push_back(recording.add(kSilence, pause).seconds());
    recording.add(kSpeech, 1.6);
  }
  const std::vector<Segment> segments = transcribe();
  ASSERT_EQ(segments.size(), 4);
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_NEAR(segments[i].start, starts[i], 1e-6);
    EXPECT_NEAR(segments[i].end, starts[i] + 1.6, 1e-6);
  }
  ASSERT_EQ(chunks.size(), 2);
  EXPECT_LT(seconds_of(chunks[0]), 7.5);
}

TEST_F(Pipeline, NeverHearsSilenceOrClicks) {
  recording.add(kSilence, 40).add(kMusic, 0.1).add(kSilence, 40);
  EXPECT_TRUE(transcribe().empty());
  EXPECT_TRUE(caption(0.4).empty());
  EXPECT_TRUE(chunks.empty() && steps.empty());
}

TEST_F(Pipeline, KeepsAShortClearWord) {
  recording.add(kSpeech, 0.1);
  EXPECT_EQ(transcribe().size(), 1);
  EXPECT_EQ(caption(0.4).size(), 1);
}

TEST_F(Pipeline, WhatTheDetectorDoubtsNeedsASureRecognizer) {
  recording.add(kMusic, 1).add(kSilence, 20).add(kMusic, 8).add(kSilence, 1);
  EXPECT_TRUE(transcribe().empty());
  EXPECT_EQ(starts, 3) << "music must not settle the language";
  EXPECT_TRUE(caption(0.4).empty());
  EXPECT_TRUE(steps.empty());

  confidence = 0.9;
  EXPECT_EQ(transcribe().size(), 2);
  EXPECT_EQ(caption(0.4).size(), 2);
}

TEST_F(Pipeline, FaintSpeechWithoutSureTextIsAGap) {
  recording.add(kSilence, 3.2).add(0.15F, 6.4).add(kSilence, 3.2);
  for (const bool is_live : {false, true}) {
    gaps.clear();
    EXPECT_TRUE(is_live ? caption(0.4).empty() : transcribe().empty());
    ASSERT_FALSE(gaps.empty());
    EXPECT_NEAR(gaps.front().start, 3.2, 1e-6);
    EXPECT_NEAR(gaps.back().end, 9.6, 0.6);
  }
  confidence = 0.9;
  EXPECT_EQ(transcribe().size(), 1);
  EXPECT_TRUE(gaps.empty());
}

TEST_F(Pipeline, HearsASkippedSentenceAgainAndKeepsTheOrder) {
  skips_second = true;
  confidence = 0.9;
  for (int i = 0; i < 3; ++i) recording.add(kSpeech, 1.6).add(kSilence, 3.2);
  const std::vector<Segment> segments = transcribe();
  ASSERT_EQ(segments.size(), 3);
  for (std::size_t i = 0; i < 3; ++i) EXPECT_NEAR(segments[i].start, 4.8 * i, 1e-6);
  EXPECT_EQ(chunks.size(), 2);
  EXPECT_TRUE(gaps.empty());

  confidence = 0.3;
  EXPECT_EQ(transcribe().size(), 2);
  ASSERT_EQ(gaps.size(), 1);
  EXPECT_NEAR(gaps[0].start, 4.8, 1e-6);
}

TEST_F(Pipeline, APauseEndsAnUtterance) {
  recording.add(kSilence, 3.2).add(kSpeech, 1.6).add(kSilence, 0.32).add(kSpeech, 1.28).add(kSilence, 32);
  const std::vector<double> times = caption(1);
  ASSERT_EQ(times.size(), 1);
  EXPECT_NEAR(times[0], 6.4 + 0.5, 0.02);
  EXPECT_EQ(steps.size(), 4);
}

TEST_F(Pipeline, TakesLargerStepsWhenBehind) {
  listening_time = std::chrono::milliseconds(300);
  recording.add(kSpeech, 1.6);
  caption(0.05);
  for (std::size_t i = 1; i + 1 < steps.size(); ++i) EXPECT_GT(steps[i], 0.25);
  EXPECT_GE(steps.size(), 2);
}

TEST_F(Pipeline, GoesOnAfterAFailure) {
  recording.add(kSpeech, 1);
  Captioner captioner(*this, {}, 0.4);
  fails = true;
  EXPECT_THROW(captioner.push(recording.frames, false, reporter), Error);
  fails = false;
  EXPECT_EQ(captioner.push(recording.frames, true, reporter).confirmed.at(0).text, " said");
  EXPECT_EQ(starts, 2);
}

}  // namespace
}  // namespace nopal::speech
