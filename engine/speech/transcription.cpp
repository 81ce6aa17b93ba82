#include "engine/speech/transcription.h"

#include <algorithm>

#include "engine/speech/handoff.h"
#include "engine/speech/speakers.h"
#include "models/speech/model.h"
#include "models/speech/pipeline/transcriber.h"
#include "models/speech/pipeline/voice_detector.h"
#include "support/strings.h"

namespace nopal::engine {
namespace {

// Enough for the voice detector to share among the threads.
constexpr std::size_t kSamplesAtOnce = 8 * speech::kSampleRate;
// The transcriber may yet go back this far, for the start of a word.
constexpr double kLookBackSeconds = 5;

// It is the Reporter of every stage, so that progress is always reported for the whole recording.
class Transcription : private Reporter {
 public:
  Transcription(Model& model, audio::Reader& reader, const TranscriptionRequest& request,
                const SegmentListener& on_segment, CallContext& call)
      : reader_(reader),
        request_(request),
        on_segment_(on_segment),
        call_(call),
        transcriber_(model.placed<speech::Model>().family(), request.options,
                     [this](speech::Segment segment) { handoff_.push(std::move(segment)); }),
        detector_(model.runtime().host),
        // The cloud would transcribe, not translate.
        policy_(transcriber_.recognizer().translates() ? router::Policy() : request.policy),
        handoff_(
            *model.runtime().router, policy_, [this](TranscriptSegment segment) { deliver(std::move(segment)); }, call),
        admission_(model, speech_bytes(model, transcriber_.recognizer().batch()), call) {}

  TranscriptionResult run() && {
    if (request_.speakers && reader_.channel_energies().empty()) {
      fail(ErrorKind::kUnsupported, "speakers are told apart by their channels or tracks, but this audio has only one");
    }
    transcriber_.recognizer().warn_about_options(call_);
    try {
      while (advance()) continue;
      transcriber_.finish(*this);
      handoff_.advance_to(HUGE_VAL);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCancelled) throw;
      result_.is_cancelled = true;
    }
    result_.text = std::string(trim_start(result_.text, " "));
    result_.gaps = transcriber_.gaps();
    for (speech::Gap& gap : result_.gaps) clamp_times(gap);
    warn_about_gaps(result_.gaps, call_);
    if (request_.speakers && !result_.text.empty() && !speakers_.has_told_apart()) {
      call_.warn("the channels all carry the same voices, so the speakers' numbers mean nothing");
    }
    result_.language = transcriber_.recognizer().language();
    for (const host::Backend* backend : transcriber_.recognizer().backends())
      result_.backends.emplace_back(backend->name());
    return std::move(result_);
  }

 private:
  // False at the end.
  bool advance() {
    samples_.clear();
    bool goes_on = true;
    for (bool is_flowing = true; is_flowing && samples_.size() < kSamplesAtOnce;) {
      const std::size_t before = samples_.size();
      goes_on = reader_.read(samples_, *this);
      if (request_.speakers && samples_.size() > before) {
        speakers_.add(result_.duration + static_cast<double>(samples_.size()) / speech::kSampleRate,
                      reader_.channel_energies());
      }
      is_flowing = samples_.size() > before && !call_.cancelled();
    }
    result_.duration += static_cast<double>(samples_.size()) / speech::kSampleRate;
    progress({}, 0, 0);
    handoff_.add(samples_);
    transcriber_.push(detector_.detect(samples_, !goes_on), *this);
    handoff_.advance_to(transcriber_.seconds_done());
    speakers_.forget_before(std::min(transcriber_.seconds_done(), handoff_.seconds_done()) - kLookBackSeconds);
    return goes_on;
  }

  void deliver(TranscriptSegment segment) {
    clamp_times(segment);
    for (speech::Word& word : segment.words) clamp_times(word);
    for (TranscriptSegment& turn : request_.speakers ? speakers_.label(segment) : std::vector{segment}) {
      if (!request_.word_times) turn.words.clear();
      result_.text += turn.text;
      if (!on_segment_(turn)) fail(ErrorKind::kCancelled, "cancelled");
    }
  }

  // The last frame may reach past the end of the audio.
  template <class Timed>
  void clamp_times(Timed& text) const {
    text.start = std::min(text.start, result_.duration);
    text.end = std::min(text.end, result_.duration);
  }

  void progress(std::string_view /*stage*/, double /*done*/, double /*total*/) override {
    const double total = reader_.seconds();
    call_.progress("transcribing", transcriber_.seconds_done(), total > 0 ? std::max(total, result_.duration) : 0);
  }
  void warn(std::string_view message) override { call_.warn(message); }

  audio::Reader& reader_;
  const TranscriptionRequest& request_;
  const SegmentListener& on_segment_;
  CallContext& call_;
  speech::Transcriber transcriber_;
  speech::VoiceDetector detector_;
  const router::Policy policy_;
  SpeechHandoff handoff_;
  const Admission admission_;
  ChannelSpeakers speakers_;
  std::vector<float> samples_;
  TranscriptionResult result_;
};

}  // namespace

std::uint64_t speech_bytes(Model& model, std::size_t chunks) {
  // Each chunk's samples, its spectrogram and the encoder's rows.
  constexpr std::uint64_t kBytesOfChunk = 6'000'000;
  return working_bytes(model.placed<speech::Model>().family().programs(), chunks) + chunks * kBytesOfChunk;
}

TranscriptionResult transcribe(Model& model, audio::Reader& audio, const TranscriptionRequest& request,
                               const SegmentListener& on_segment, CallContext& call) {
  return Transcription(model, audio, request, on_segment, call).run();
}

}  // namespace nopal::engine
