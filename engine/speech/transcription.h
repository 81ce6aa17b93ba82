// Transcribes a recording, and hands doubtful segments to the cloud if the policy allows it.
#pragma once

#include <functional>

#include "engine/model.h"
#include "engine/speech/transcript.h"
#include "media/audio/reader.h"
#include "router/policy.h"

namespace nopal::engine {

struct TranscriptionRequest {
  speech::Options options;
  router::Policy policy;  // the owner's, as the request has narrowed it
  bool word_times = false;
  bool speakers = false;
  std::size_t speaker_count = 0;  // 0 to find it
  std::string speaker_model;      // empty for the default
  Path checkpoint;                // empty for none
};

struct TranscriptionResult {
  std::string text;
  std::string language;  // empty if it is unknown
  double duration = 0;   // in seconds
  std::vector<speech::Gap> gaps;
  std::vector<std::string> backends;
  bool is_cancelled = false;
};

// Gets each segment in order, on the calling thread. False cancels the transcription.
using SegmentListener = std::function<bool(const TranscriptSegment&)>;

TranscriptionResult transcribe(Model& model, audio::Reader& audio, const TranscriptionRequest& request,
                               const SegmentListener& on_segment, CallContext& call);

// The memory that a recognizer works in, with this many chunks at once.
std::uint64_t speech_bytes(Model& model, std::size_t chunks);

}  // namespace nopal::engine
