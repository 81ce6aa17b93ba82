// Live captions by the AlignAtt policy: a word is confirmed once the attention that chose it lies well before the end
// of the audio. Each step encodes the window again, but not its padding, and continues from the confirmed text.
#pragma once

#include "models/speech/whisper/search.h"

namespace nopal::speech::whisper {

class StreamingDecoder {
 public:
  // The search must outlive it.
  explicit StreamingDecoder(Search& search) : search_(search) {}

  Captions transcribe_live(Samples fresh, bool is_end, Reporter& reporter);

 private:
  // Returns how many of the hypothesis's words are confirmed now.
  std::size_t step(const Hypothesis& hypothesis, bool is_last, Captions& captions);
  std::size_t count_confirmed(const Hypothesis& hypothesis) const;
  std::size_t shown_bytes(const Hypothesis& hypothesis, std::size_t word) const;
  std::size_t count_settled(const Hypothesis& hypothesis) const;
  // Moves the window's start to a confirmed word, once the window is long.
  void shorten_window(const Hypothesis& hypothesis, std::size_t confirmed_words);
  void drop(double seconds, std::size_t tokens);
  double seconds() const { return static_cast<double>(audio_.size()) / kSampleRate; }

  Search& search_;
  std::vector<float> audio_;
  std::vector<Token> confirmed_;  // in that audio
  double dropped_seconds_ = 0;    // of the utterance, before that audio
  std::size_t last_word_bytes_ = 0;
};

}  // namespace nopal::speech::whisper
