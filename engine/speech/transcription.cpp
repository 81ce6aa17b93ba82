#include "engine/speech/transcription.h"

#include <algorithm>

#include "engine/speech/channel_speakers.h"
#include "engine/speech/handoff.h"
#include "engine/speech/voice_speakers.h"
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

std::optional<speech::Checkpoint> checkpoint_of(const Model& model, const TranscriptionRequest& request) {
  if (request.checkpoint.empty()) return {};
  return speech::Checkpoint(request.checkpoint, model.reader().header().checksum, request.options);
}

// It is the Reporter of every stage, so that progress is always reported for the whole recording.
class Transcription : private Reporter {
 public:
  Transcription(Model& model, audio::Reader& reader, const TranscriptionRequest& request,
                const SegmentListener& on_segment, CallContext& call)
      : reader_(reader),
        request_(request),
        on_segment_(on_segment),
        call_(call),
        transcriber_(
            model.placed<speech::Model>().family(), request.options,
            [this](speech::Segment segment) { handoff_.push(std::move(segment)); }, checkpoint_of(model, request)),
        detector_(model.runtime().host),
        // The cloud would transcribe, not translate.
        policy_(transcriber_.recognizer().translates() ? router::Policy() : request.policy),
        handoff_(
            *model.runtime().router, policy_, [this](TranscriptSegment segment) { deliver(std::move(segment)); }, call),
        speaker_model_(open_speaker_model(model)),
        admission_(model, speech_bytes(model, transcriber_.recognizer().batch()), call) {
    if (!speaker_model_) return;
    const std::uint64_t held =
        speech_bytes(model, transcriber_.recognizer().batch()) + model.reader().header().file_bytes;
    voices_.emplace(speaker_model_, request.speaker_count, held, call);
  }

  TranscriptionResult run() && {
    transcriber_.recognizer().warn_about_options(call_);
    try {
      while (advance()) continue;
      transcriber_.finish(*this);
      handoff_.advance_to(HUGE_VAL);
    } catch (const Error& error) {
      if (voices_) send(voices_->finish());
      if (error.kind() != ErrorKind::kCancelled) throw;
      result_.is_cancelled = true;
    }
    if (voices_ && !result_.is_cancelled) send(voices_->finish());
    result_.text = std::string(trim_start(result_.text, " "));
    result_.gaps = transcriber_.gaps();
    for (speech::Gap& gap : result_.gaps) clamp_times(gap);
    warn_about_gaps(result_.gaps, call_);
    if (request_.speakers && !voices_ && !result_.text.empty() && !channels_.has_told_apart()) {
      call_.warn(
          "the channels all carry the same voices, so without the speaker model the speakers' numbers mean nothing");
    }
    result_.language = transcriber_.recognizer().language();
    for (const host::Backend* backend : transcriber_.recognizer().backends())
      result_.backends.emplace_back(backend->name());
    return std::move(result_);
  }

 private:
  bool may_use_channels() const {
    const std::size_t channels = reader_.channel_energies().size();
    const bool has_other_count = request_.speaker_count > 0 && request_.speaker_count != channels;
    return request_.speakers && channels > 0 && !has_other_count;
  }

  std::shared_ptr<Model> open_speaker_model(const Model& model) const {
    if (!request_.speakers) return nullptr;
    return find_speaker_model(model.shared_runtime(), request_.speaker_model, !may_use_channels(), call_);
  }

  // False at the end.
  bool advance() {
    samples_.clear();
    bool goes_on = true;
    for (bool is_flowing = true; is_flowing && samples_.size() < kSamplesAtOnce;) {
      const std::size_t before = samples_.size();
      goes_on = reader_.read(samples_, *this);
      if (may_use_channels() && samples_.size() > before) {
        channels_.add(result_.duration + static_cast<double>(samples_.size()) / speech::kSampleRate,
                      reader_.channel_energies());
      }
      is_flowing = samples_.size() > before && !call_.cancelled();
    }
    result_.duration += static_cast<double>(samples_.size()) / speech::kSampleRate;
    progress({}, 0, 0);
    handoff_.add(samples_);
    if (voices_) voices_->audio().add(samples_);
    transcriber_.push(detector_.detect(samples_, !goes_on), *this);
    handoff_.advance_to(transcriber_.seconds_done());
    const double needed = std::min(transcriber_.seconds_done(), handoff_.seconds_done()) - kLookBackSeconds;
    channels_.forget_before(needed);
    if (voices_) voices_->audio().forget_before(needed);
    return goes_on;
  }

  void deliver(TranscriptSegment segment) {
    clamp_times(segment);
    for (speech::Word& word : segment.words) clamp_times(word);
    // Channels are the better guide, unless they carry the same voices, as in most stereo. The first speech decides.
    if (!std::exchange(has_speech_, true) && may_use_channels() && channels_.are_separate()) voices_.reset();
    if (voices_) {
      send(voices_->push(std::move(segment)));
    } else {
      send(request_.speakers ? channels_.label(segment) : std::vector{segment});
    }
    if (result_.is_cancelled) fail(ErrorKind::kCancelled, "cancelled");
  }

  void send(std::vector<TranscriptSegment> turns) {
    for (TranscriptSegment& turn : turns) {
      if (result_.is_cancelled) return;
      if (!request_.word_times) turn.words.clear();
      result_.text += turn.text;
      result_.is_cancelled = !on_segment_(turn);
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
  const std::shared_ptr<Model> speaker_model_;  // opened before admission, since it may have to be converted
  const Admission admission_;
  ChannelSpeakers channels_;
  std::optional<VoiceSpeakers> voices_;
  bool has_speech_ = false;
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
