#include "engine/speech/captions.h"

#include "engine/speech/transcript.h"
#include "engine/speech/transcription.h"
#include "models/speech/model.h"
#include "support/strings.h"

namespace nopal::engine {
namespace {

// A stream has no end, so it reports no progress.
class StreamContext : public CallContext {
 public:
  using CallContext::CallContext;

  void progress(std::string_view /*stage*/, double /*done*/, double /*total*/) override {
    if (cancelled()) fail(ErrorKind::kCancelled, "cancelled");
  }
};

}  // namespace

CaptionStream::CaptionStream(std::shared_ptr<Model> model, const speech::Options& options, double step)
    : model_(std::move(model)),
      captioner_(model_->placed<speech::Model>().family(), options, step),
      detector_(model_->runtime().host) {
  CallContext call(model_->runtime());
  working_memory_ = Admission(*model_).admit(speech_bytes(*model_, 2), 0, call);  // the second is for cached padding
  captioner_.recognizer().warn_about_options(call);
}

CaptionUpdate CaptionStream::feed(speech::Samples samples, bool flush, const Cancellations& cancellations) {
  model_->require_intact();
  StreamContext call(model_->runtime(), cancellations);
  const Admission admission(*model_, 0, call);
  scale_.check(samples);
  std::vector<float> fresh(samples.begin(), samples.end());
  audio::sanitize_samples(fresh);
  samples_fed_ += fresh.size();
  CaptionUpdate update{captioner_.push(detector_.detect(fresh, flush), flush, call)};

  warn_about_gaps(update.gaps, call);
  for (const speech::Word& word : update.confirmed) update.text += word.text;
  if (!has_text_) {
    std::string& first = update.text.empty() ? update.pending : update.text;
    first = std::string(trim_start(first, " "));
    has_text_ = !update.text.empty();
  }
  update.language = captioner_.recognizer().language();
  update.audio_time = static_cast<double>(samples_fed_) / speech::kSampleRate;
  const double cpu_seconds = static_cast<double>(std::clock() - cpu_at_start_) / CLOCKS_PER_SEC;
  if (samples_fed_ > 0) update.cpu_share = cpu_seconds / update.audio_time;
  return update;
}

}  // namespace nopal::engine
