// Live captions of one source.
#pragma once

#include <ctime>

#include "engine/model.h"
#include "media/audio/reader.h"
#include "models/speech/pipeline/captioner.h"
#include "models/speech/pipeline/voice_detector.h"

namespace nopal::engine {

struct CaptionUpdate : speech::CaptionChanges {
  std::string text;       // of the confirmed words
  std::string language;   // empty if it is unknown
  double audio_time = 0;  // the seconds of audio so far
  double cpu_share = 0;   // the process's CPU time over that; 1 is one core
};

// Takes one call at a time.
class CaptionStream {
 public:
  // The model runs once for each `step` seconds of speech.
  CaptionStream(std::shared_ptr<Model> model, const speech::Options& options, double step);

  // `flush` confirms all that is pending. The stream stays usable.
  CaptionUpdate feed(speech::Samples samples, bool flush, const Cancellations& cancellations);

 private:
  std::shared_ptr<Model> model_;
  speech::Captioner captioner_;
  speech::VoiceDetector detector_;
  host::Memory::Charge working_memory_;  // the model's file counts only during a call
  audio::ScaleCheck scale_;
  std::uint64_t samples_fed_ = 0;
  bool has_text_ = false;
  std::clock_t cpu_at_start_ = std::clock();
};

}  // namespace nopal::engine
