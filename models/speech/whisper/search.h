// Decodes windows of audio into text, with the time of each word.
#pragma once

#include "models/speech/whisper/engine.h"
#include "models/speech/words.h"

namespace nopal::speech::whisper {

struct Hypothesis {
  std::size_t slot = 0;
  double no_speech = 0;  // its probability
  std::string language;
  double language_share = 1;  // its probability, if it was detected
  bool uses_vocabulary = true;
  bool is_language_sure = true;
  std::vector<Token> tokens;  // text only; the search goes on from those that it is given

  std::vector<float> log_probabilities;  // of each token; 0 for a given one
  double mean_log_probability = 0;       // of those that were chosen, and of the end
  bool is_complete = false;              // it was cut neither at a repetition loop nor at the token limit
  std::vector<DecodedWord> words;
  std::vector<std::size_t> attended;  // the frame that each token looked at most

  bool may_be_silence() const;
  bool needs_fallback() const;
};

using LanguageShares = std::map<std::string, double>;

class Search {
 public:
  // Refuses a language or a task that the model does not have.
  Search(const Whisper& model, const Options& options);

  // Unless a language was given, a window is in the main language so far, or in one that it clearly shows.
  Hypothesis encode(std::size_t slot, Samples samples);
  // The same for live captions, which encode a growing window again and again.
  Hypothesis encode_live(Samples samples);
  // Completes hypotheses of different slots, all at once. Unless `may_be_empty`, each gets some text.
  void complete(std::span<Hypothesis> hypotheses, float temperature, bool may_be_empty, Reporter& reporter);

  // The first attempt at whole windows: greedy, or a beam search if the options ask for one.
  void transcribe(std::span<Hypothesis> hypotheses, Reporter& reporter);

  // Whether this part of a completed hypothesis seems to be in another language. The slot must then be encoded anew
  // before it is completed again.
  bool is_foreign(const Hypothesis& hypothesis, const Word& part);

  // The special tokens that come before the text.
  std::vector<Token> start_tokens(const std::string& language) const;
  const std::string& language() const { return language_; }
  void add_language_evidence(const Segment& segment);
  bool has_vocabulary() const { return !context_.empty(); }
  bool translates() const { return task_ == model_.generation.translate; }
  void warn_about_options(Reporter& reporter) const;
  // How many tokens of text a window can hold.
  std::size_t max_text_tokens() const;
  Engine& engine() { return engine_; }
  const Engine& engine() const { return engine_; }

 private:
  Hypothesis begin(std::size_t slot, Samples samples);
  Tokens context_of(const Hypothesis& hypothesis) const;
  std::size_t token_limit(const Hypothesis& hypothesis) const;
  LanguageShares language_shares(std::span<const float> logits) const;
  void detect_language(Hypothesis& hypothesis, double seconds);
  void align(Hypothesis& hypothesis) const;

  const Whisper& model_;
  Engine engine_;
  Token task_;
  std::size_t beam_size_;
  std::vector<Token> context_;
  std::string language_;
  bool detects_language_;
  bool is_sure_ = false;
  std::size_t dropped_context_ = 0;  // tokens of the vocabulary
  LanguageShares evidence_;
};

}  // namespace nopal::speech::whisper
