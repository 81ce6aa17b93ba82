#include "engine/routing/confidence.h"

#include <cmath>
#include "engine/routing/built_in.h"
#include "router/confidence/grading.h"
#include "support/error.h"
#include "support/strings.h"

namespace nopal::engine {

std::uint64_t identity_of(const Model& model) { return model.reader().header().checksum; }

Path calibration_path(const Model& model) {
  const Path folder = model.runtime().router_folder();
  return folder.empty() ? Path() : folder / fmt::format("{:016x}.calibration", identity_of(model));
}

router::Calibration decode_for(Model& model, std::string_view bytes, std::uint64_t identity, const std::string& name) {
  router::Calibration calibration = router::decode_calibration(bytes, identity, name);
  if (calibration.scorer.probe.weights.size() != 2 * model.placed().hidden_width()) {
    fail(ErrorKind::kBadFile, "the calibration {} does not fit this model; calibrate again", name);
  }
  return calibration;
}

router::Calibration saved_calibration(Model& model) {
  const Path path = calibration_path(model);
  return path_exists(path) ? decode_for(model, read_file(path), identity_of(model), path.string())
                           : router::Calibration();
}

std::shared_ptr<const router::Calibration> adopt_calibration(Model& model) {
  const language::Model& placed = model.placed();
  auto saved = std::make_shared<router::Calibration>();
  try {
    *saved = saved_calibration(model);
  } catch (const Error& error) {
    model.runtime().events.warn(fmt::format("confidence is unfitted: {}", error.what()));
  }
  const bool takes_built_in = !saved->scorer.is_fitted() && wants_built_in_calibration(model);
  if (saved->scorer.is_fitted() || takes_built_in) placed.start_tapping();
  const std::shared_ptr<const router::Calibration> built_in =
      takes_built_in ? find_built_in_calibration(model) : nullptr;
  return built_in ? built_in : saved;
}

ConfidenceEstimator::ConfidenceEstimator(const language::Model& model, const router::Scorer& scorer,
                                         const Criteria& criteria)
    : tokenizer_(model.file().tokenizer()),
      scorer_(scorer),
      criteria_(criteria),
      odds_(model.vocabulary()),
      evidence_(scorer.new_evidence()) {}

void ConfidenceEstimator::before_pick(language::Sequence& sequence, std::size_t row) {
  // Reasoning is full of doubt whether it ends well or not, so only what follows it is judged.
  if (part_ == Part::kReasoning && !scorer_.is_version_1()) {
    evidence_.restart();
    call_log_probability_ = 0;
  }
  if (evidence_.tokens() < scorer_.doubt_window || part_ == Part::kCall) odds_.read(sequence.logits(row));
  if (evidence_.tokens() < scorer_.window) hidden_ = sequence.hidden(row);
}

bool ConfidenceEstimator::after_pick(language::Token token) {
  const router::TokenOdds odds = odds_.of(token);
  evidence_.add(token, odds, hidden_);
  add_to_call(token, odds);
  return verdict_ != router::Verdict::kGiveUp;
}

// A call is as good as its weakest choice. Its syntax is enforced, so punctuation does not count. Nor does the rest of
// a long value, where many wordings are right.
void ConfidenceEstimator::add_to_call(language::Token token, router::TokenOdds odds) {
  constexpr std::size_t kTokensOfValue = 3;
  const std::string_view piece = tokenizer_.piece(token);
  if (piece.find_first_of("\"'{}[]():,=<>") != std::string_view::npos || trim(piece).empty()) {
    tokens_of_value_ = 0;
  } else if (tokens_of_value_++ < kTokensOfValue) {
    call_log_probability_ = std::min(call_log_probability_, odds.log_probability);
  }
}

void ConfidenceEstimator::see(const ChatEvent& event) {
  if (std::holds_alternative<ReasoningDelta>(event)) part_ = Part::kReasoning;
  if (std::holds_alternative<chat::ToolCallDelta>(event)) part_ = Part::kCall;
  const auto* delta = std::get_if<TextDelta>(&event);
  if (delta == nullptr || evidence_.tokens() == 0) return;
  call_log_probability_ = 0;
  if (!criteria_.sources.empty()) words_ += delta->text;
  judge_words(std::exchange(part_, Part::kWords) != Part::kWords);
}

void ConfidenceEstimator::judge_words(bool is_first) {
  using router::Verdict;
  if (is_first && !scorer_.kinds.empty()) prompt_confidence_ = scorer_.prompt_confidence(evidence_.states());
  if (verdict_ != Verdict::kUndecided) return;
  if (is_first && (is_too_complex() || criteria_.threshold == 0)) {
    verdict_ = is_too_complex() ? Verdict::kGiveUp : Verdict::kKeep;
  } else if (is_first && criteria_.sources.empty()) {
    verdict_ = scorer_.verdict_on_prompt(evidence_, criteria_.threshold);
  }
  is_judged_by_prompt_ = verdict_ == Verdict::kGiveUp;
  if (verdict_ == Verdict::kUndecided) {
    verdict_ = scorer_.verdict_on_start(evidence_, criteria_.threshold);
    if (verdict_ == Verdict::kKeep && confidence() < criteria_.threshold) verdict_ = Verdict::kGiveUp;
  }
  if (verdict_ == Verdict::kKeep && criteria_.needs_whole_answer) verdict_ = Verdict::kUndecided;
}

std::optional<double> ConfidenceEstimator::confidence() const {
  if (evidence_.tokens() == 0) return {};
  if (scorer_.is_version_1()) return scorer_.confidence(evidence_);
  if (is_judged_by_prompt_) return prompt_confidence_;
  if (part_ == Part::kReasoning) return 0;
  if (part_ == Part::kCall) return router::rounded_confidence(std::exp(call_log_probability_));
  return router::rounded_confidence(scorer_.confidence(evidence_) * router::share_supported(words_, criteria_.sources));
}

}  // namespace nopal::engine
