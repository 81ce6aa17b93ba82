// Follows a local answer token by token, to say how far it can be trusted.
#pragma once

#include "engine/chat/result.h"
#include "engine/model.h"
#include "models/language/generation/session.h"
#include "router/confidence/calibration.h"

namespace nopal::engine {

// It covers every tensor's checksum, so a copy of a file has the same and another conversion does not.
std::uint64_t identity_of(const Model& model);
// Empty if the runtime has no home.
Path calibration_path(const Model& model);
// Fails unless the bytes are a calibration for this model.
router::Calibration decode_for(Model& model, std::string_view bytes, std::uint64_t identity, const std::string& name);

// The owner's. Unfitted if there is none.
router::Calibration saved_calibration(Model& model);

// The owner's, or else the built-in one if that is wanted and has been fitted, for a new session. It makes the model
// give its hidden states if need be, and a file that cannot be used is only a warning.
std::shared_ptr<const router::Calibration> adopt_calibration(Model& model);

class ConfidenceEstimator : public language::TokenObserver {
 public:
  // What the answer must meet. A threshold of 0 keeps any answer.
  struct Criteria {
    double threshold = 0;
    double max_complexity = 1;
    std::string_view sources;  // the passages and the question, if it must answer from documents
    bool needs_whole_answer = false;
  };

  // It ends an answer that it has given up on. The model, the scorer and the sources must outlive it.
  ConfidenceEstimator(const language::Model& model, const router::Scorer& scorer, const Criteria& criteria);

  void before_pick(language::Sequence& sequence, std::size_t row) override;
  bool after_pick(language::Token token) override;
  // Takes each part of the answer, after the token that completed it.
  void see(const ChatEvent& event);

  // Nothing before the first token.
  std::optional<double> confidence() const;
  router::Verdict verdict() const { return verdict_; }
  bool is_too_complex() const { return prompt_confidence_ && 1 - *prompt_confidence_ > criteria_.max_complexity; }
  // What the prompt alone says, if the scorer can tell.
  std::optional<double> prompt_confidence() const { return prompt_confidence_; }
  std::string kind() const { return prompt_confidence_ ? scorer_.likeliest_kind(evidence_.states()).name : ""; }

 private:
  enum class Part { kNone, kReasoning, kWords, kCall };

  void add_to_call(language::Token token, router::TokenOdds odds);
  void judge_words(bool is_first);

  const text::Tokenizer& tokenizer_;
  const router::Scorer& scorer_;
  Criteria criteria_;
  router::Odds odds_;
  router::Evidence evidence_;
  std::span<const float> hidden_;
  Part part_ = Part::kNone;
  router::Verdict verdict_ = router::Verdict::kUndecided;
  std::optional<double> prompt_confidence_;
  bool is_judged_by_prompt_ = false;
  std::string words_;               // only if there are sources
  float call_log_probability_ = 0;  // of the least likely token that starts a name or a value
  std::size_t tokens_of_value_ = 0;
};

}  // namespace nopal::engine
