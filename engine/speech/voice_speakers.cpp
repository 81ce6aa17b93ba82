#include "engine/speech/voice_speakers.h"

#include <cmath>

#include "engine/store.h"
#include "support/error.h"

namespace nopal::engine {
namespace {

using speech::speakers::Phrase;

constexpr const char* kDefaultSpeakerModel = "speakers";
// About ten minutes of speech.
constexpr std::size_t kBlockPhrases = 384;
constexpr double kPhrasePauseSeconds = 0.3;
// For the recent audio, a batch of clips, and a block.
constexpr std::uint64_t kVoiceBytes = 12'000'000;

}  // namespace

std::shared_ptr<Model> find_speaker_model(const std::shared_ptr<Runtime>& runtime, std::string name, bool is_needed,
                                          Reporter& reporter) {
  const Path folder = runtime->home / kDefaultSpeakerModel, package = folder / "resemblyzer";
  if (name.empty() && runtime->settings.models.contains(kDefaultSpeakerModel)) name = kDefaultSpeakerModel;
  if (name.empty() && !runtime->home.empty() && path_exists(package)) name = package.string();
  if (!name.empty()) return share_model(runtime, name, reporter);
  if (!is_needed) return nullptr;
  fail(ErrorKind::kUnsupported,
       "telling speakers apart by voice, as with only one channel, needs the speaker model; get it once with `pip "
       "install "
       "--no-deps --target \"{}\" resemblyzer==0.1.4`",
       folder.string());
}

VoiceSpeakers::VoiceSpeakers(std::shared_ptr<Model> model, std::size_t count, std::uint64_t held_bytes,
                             Reporter& reporter)
    : model_(std::move(model)),
      encoder_(model_->placed<speech::speakers::Encoder>()),
      admission_(*model_),
      working_memory_(admission_.admit(encoder_.program().working_bytes() + kVoiceBytes, held_bytes, reporter)),
      clustering_(count) {}

std::vector<TranscriptSegment> VoiceSpeakers::push(TranscriptSegment segment) {
  std::vector<TranscriptSegment> labelled;
  if (phrases_.size() >= kBlockPhrases) labelled = label_block(false);
  const std::span<const speech::Word> words = timed_parts(segment);
  for (std::size_t first = 0, end = 1; first < words.size(); ++end) {
    if (end < words.size() && words[end].start - words[end - 1].end < kPhrasePauseSeconds) continue;
    add_run(words.subspan(first, end - first), first == 0 ? Phrase::kSegment : Phrase::kPause);
    first = end;
  }
  segments_.push_back(std::move(segment));
  return labelled;
}

// Cuts words with no pause between them into phrases, each about as long as the clips that the model knows.
void VoiceSpeakers::add_run(std::span<const speech::Word> words, Phrase::Start start) {
  const double origin = words.front().start, seconds = std::max(words.back().end - origin, 1e-3);
  const double count = std::max(1.0, std::round(seconds / speech::speakers::kClipSeconds));
  const auto place = [&](const speech::Word& word) {
    return std::min(count - 1, std::floor(((word.start + word.end) / 2 - origin) / seconds * count));
  };
  for (std::size_t first = 0, end = 1; first < words.size(); ++end) {
    phrase_of_word_.push_back(phrases_.size());
    if (end < words.size() && place(words[end]) == place(words[first])) continue;
    const double from = words[first].start, to = words[end - 1].end;
    phrases_.push_back({first == 0 ? start : Phrase::kWithinSpeech, static_cast<float>(to - from)});
    clips_.push_back(encoder_.features(audio_.between(from, to)));
    if (clips_.size() == speech::speakers::kBatch) embed_clips();
    first = end;
  }
}

void VoiceSpeakers::embed_clips() {
  std::size_t phrase = phrases_.size() - clips_.size();
  for (const auto& voice : encoder_.embed(std::exchange(clips_, {}))) phrases_[phrase++].voice = voice;
}

std::vector<TranscriptSegment> VoiceSpeakers::label_block(bool is_last) {
  embed_clips();
  const std::vector<std::size_t> speakers = clustering_.assign(phrases_, is_last);
  std::vector<TranscriptSegment> turns;
  auto phrase = phrase_of_word_.begin();
  for (const TranscriptSegment& segment : segments_) {
    append_turns(segment, [&](const speech::Word& /*word*/) { return speakers[*phrase++]; }, turns);
  }
  segments_.clear();
  phrases_.clear();
  phrase_of_word_.clear();
  return turns;
}

}  // namespace nopal::engine
