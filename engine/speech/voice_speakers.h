// Tells speakers apart by their voices. It holds a block of segments back, to judge their phrases together.
#pragma once

#include "engine/model.h"
#include "engine/speech/recent_audio.h"
#include "engine/speech/transcript.h"
#include "models/speech/speakers/clustering.h"

namespace nopal::engine {

// The model of that name, or else the configuration's "speakers", or else the one that is installed in the home. If
// there is none, it fails if one `is_needed`, and otherwise returns null.
std::shared_ptr<Model> find_speaker_model(const std::shared_ptr<Runtime>& runtime, std::string name, bool is_needed,
                                          Reporter& reporter);

class VoiceSpeakers {
 public:
  // `count` is the number of speakers, or 0 to find it. `held_bytes` is what the call has of the memory budget.
  VoiceSpeakers(std::shared_ptr<Model> model, std::size_t count, std::uint64_t held_bytes, Reporter& reporter);

  // It must hold a segment's audio when that is pushed.
  RecentAudio& audio() { return audio_; }

  // These return the segments whose speakers are now known, cut wherever the speaker changes.
  std::vector<TranscriptSegment> push(TranscriptSegment segment);
  std::vector<TranscriptSegment> finish() { return label_block(true); }

 private:
  void add_run(std::span<const speech::Word> words, speech::speakers::Phrase::Start start);
  void embed_clips();
  std::vector<TranscriptSegment> label_block(bool is_last);

  std::shared_ptr<Model> model_;
  const speech::speakers::Encoder& encoder_;
  Admission admission_;
  host::Memory::Charge working_memory_;
  speech::speakers::Clustering clustering_;
  RecentAudio audio_;
  std::vector<TranscriptSegment> segments_;
  std::vector<speech::speakers::Phrase> phrases_;
  std::vector<std::size_t> phrase_of_word_;  // a segment without words counts as one
  std::vector<std::vector<float>> clips_;    // of the last phrases, which have no embedding yet
};

}  // namespace nopal::engine
