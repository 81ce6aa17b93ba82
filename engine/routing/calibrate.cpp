#include "engine/routing/calibrate.h"

#include <algorithm>

#include "engine/routing/built_in.h"
#include "engine/routing/confidence.h"
#include "router/confidence/grading.h"
#include "router/router.h"
#include "support/checksum.h"

namespace nopal::engine {
namespace {

constexpr double kDefaultMaxHandoff = 0.3;

// By its text alone, so that copies fall on one side, and adding questions moves no other.
bool is_held_out(const Question& question) { return checksum(question.text) % 3 == 0; }

// Fails now if the cloud could not be asked later. A log may hold private requests, so those without answers may stay.
void require_way_to_cloud(const EvalSet& set, const CalibrationRequest& request, Runtime& runtime) {
  std::optional<router::Obstacle> last;
  bool can_send_any = false;
  for (const Question& question : set.questions) {
    if (question.answers.empty() && !request.asks_cloud) {
      fail(
          ErrorKind::kInvalidArgument,
          R"(a question without answers must be judged by the cloud; allow that with --ask-cloud ("ask_cloud" in the API))");
    }
    if (!request.asks_cloud) continue;
    last = set.obstacle(runtime, question);
    if (last && (last->is_failure || !question.answers.empty())) fail_to_ask_cloud(*last);
    can_send_any = can_send_any || !last;
  }
  if (last && !can_send_any) fail_to_ask_cloud(*last);
}

// A question with all that is known of it.
struct Graded {
  std::size_t index;
  Attempt attempt;
  bool cloud_is_right = true;
};

std::vector<Graded> grade(const EvalSet& set, bool asks_cloud, Model& model, CallContext& call) {
  std::vector<Attempt> attempts = set.ask_model(model, call);
  const auto from_cloud = asks_cloud ? set.ask_cloud(model.runtime(), attempts, call)
                                     : std::vector<std::optional<bool>>(attempts.size(), true);
  std::vector<Graded> graded;
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    if (!from_cloud[i]) continue;
    const bool was_judged = set.questions[i].answers.empty();
    if (was_judged) attempts[i].is_right = *from_cloud[i];
    graded.push_back({i, std::move(attempts[i]), was_judged || *from_cloud[i]});
  }
  if (graded.size() < attempts.size()) {
    call.warn(fmt::format(
        "{} requests are left out, because the policy keeps them on the device or the cloud gave no verdict",
        attempts.size() - graded.size()));
  }
  return graded;
}

// The owner's questions are one more kind beside those of the built-in mix, which keeps the score sound for other
// requests.
router::Scorer fit_with_mix(const EvalSet& set, std::span<const Graded> graded, Model& model, CallContext& call) {
  std::vector<router::Example> examples;
  std::size_t right = 0;
  for (const auto& [index, attempt, cloud_is_right] : graded) {
    if (is_held_out(set.questions[index])) continue;
    right += attempt.is_right ? 1 : 0;
    // Handing off gains nothing where the cloud is wrong too.
    examples.push_back({attempt.doubt, attempt.states, attempt.is_right || !cloud_is_right, "own questions"});
  }
  if (right == 0 || right == examples.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the model got {} of {} questions right, and a fit needs right and wrong answers; add {} ones", right,
         examples.size(), right == 0 ? "easier" : "harder");
  }
  std::ranges::move(answer_mix(model.placed(), set.system, set.window, set.doubt_window, call),
                    std::back_inserter(examples));
  return router::fit_scorer(examples, set.window, set.doubt_window, call);
}

// Fits the scorer, unless it only checks it, and sets the held-out outcomes.
std::vector<HeldOutAnswer> evaluate(Model& model, const CalibrationRequest& request, router::Calibration& calibration,
                                    CallContext& call) {
  router::Scorer& scorer = calibration.scorer;
  const std::uint32_t max_tokens = request.max_tokens.value_or(scorer.is_fitted() ? scorer.window : kDefaultWindow);
  if (scorer.is_fitted() && max_tokens != scorer.window) {
    fail(ErrorKind::kInvalidArgument, R"("max_tokens" must be the saved calibration's {}, but is {})", scorer.window,
         max_tokens);
  }
  const EvalSet set{request.questions, request.system, max_tokens, max_tokens,
                    scorer.is_fitted() ? scorer.doubt_window : max_tokens};
  const auto is_tested = [&](const Question& question) { return request.only_checks || is_held_out(question); };
  const auto require_enough = [&](std::size_t tested, std::size_t all) {
    if (tested > 0 && (request.only_checks || tested < all)) return;
    fail(ErrorKind::kInvalidArgument, "{} questions are too few to hold a third out; give some hundreds", all);
  };
  require_enough(std::ranges::count_if(set.questions, is_tested), set.questions.size());
  require_way_to_cloud(set, request, model.runtime());

  const Admission admission(model, batch_bytes(model.placed()), call);
  std::vector<Graded> graded = grade(set, request.asks_cloud, model, call);
  const std::size_t count =
      std::ranges::count_if(graded, [&](const Graded& each) { return is_tested(set.questions[each.index]); });
  require_enough(count, graded.size());
  if (count < 100) call.warn(fmt::format("only {} questions are held out, so the figures are rough", count));
  if (!request.only_checks) scorer = fit_with_mix(set, graded, model, call);

  std::vector<HeldOutAnswer> answers;
  calibration.held_out.clear();
  calibration.cloud_was_asked = request.asks_cloud;
  for (const Graded& each : graded) {
    if (!is_tested(set.questions[each.index])) continue;
    const Attempt& attempt = each.attempt;
    const auto score = [&](const router::Scorer& with) {
      return with.confidence(attempt.doubt, attempt.states, attempt.longest_repeat);
    };
    calibration.held_out.push_back({score(scorer), score({}), attempt.is_right, each.cloud_is_right});
    answers.push_back({each.index, attempt.response, attempt.mean_log_probability});
  }
  return answers;
}

}  // namespace

CalibrationResult calibrate(Model& model, const CalibrationRequest& request, CallContext& call) {
  const bool fits = !request.questions.empty() && !request.only_checks;
  const Path path = calibration_path(model);
  if (path.empty()) fail(ErrorKind::kInvalidArgument, "there is no home to keep a calibration in; set NOPAL_HOME");
  CalibrationResult result{fits ? router::Calibration() : saved_calibration(model)};
  router::Calibration& calibration = result.calibration;
  if (request.only_checks && !calibration.scorer.is_fitted()) calibration = *fit_built_in_calibration(model, call);
  if (!fits && !calibration.scorer.is_fitted())
    fail(ErrorKind::kNotFound, "this model has no calibration yet; fit one to some questions");
  if (!request.only_checks) make_folders(path.parent_path());

  if (!request.questions.empty()) result.answers = evaluate(model, request, calibration, call);
  if (request.only_checks) return result;
  calibration.threshold =
      request.max_error
          ? router::threshold_for_error(calibration.held_out, *request.max_error)
          : router::threshold_for_handoff_rate(calibration.held_out, request.max_handoff.value_or(kDefaultMaxHandoff));
  // A guarantee is about the confidence of answers, so it would not hold for verdicts on prompts.
  calibration.scorer.decides_on_prompt = !request.max_error && !calibration.scorer.is_version_1();
  write_file_atomically(path, router::encode_calibration(identity_of(model), calibration));
  result.path = path;
  if (model.runtime().router->policy().threshold)
    call.warn("the threshold in [router] overrides this one; remove it to use this");
  return result;
}

}  // namespace nopal::engine
