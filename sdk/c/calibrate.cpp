// Calibration in the C API.
#include "engine/routing/calibrate.h"

#include <nopal/router.h>

#include "sdk/c/boundary.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"

namespace nopal::sdk {
namespace {

using engine::Question;
using router::Calibration;

std::vector<Question> read_questions(const Request& request) {
  const Json& list = request->at("questions");
  if (!list.is_array() || list.empty()) request->reject("questions", "a list of at least one question");
  std::vector<Question> questions;
  for (const Json& item : list) {
    const JsonFields fields(item, fmt::format("question {}", questions.size() + 1), ErrorKind::kInvalidArgument);
    fields.reject_unknown({"question", "answers"});
    questions.push_back({fields.string("question"), fields.strings("answers")});
    if (fields.find("answers") != nullptr && questions.back().answers.empty())
      fields.reject("answers", "a list of at least one answer");
  }
  return questions;
}

engine::CalibrationRequest read_calibration_request(const char* text) {
  const Request fields(text, "the request",
                       {"questions", "system", "max_tokens", "max_handoff", "max_error", "check", "ask_cloud"});
  const auto has = [&](const char* key) { return fields->find(key) != nullptr; };
  engine::CalibrationRequest request{.system = fields->string("system", ""),
                                     .only_checks = fields->boolean("check", false),
                                     .asks_cloud = fields->boolean("ask_cloud", false)};
  if (has("max_tokens")) request.max_tokens = fields->integer("max_tokens", 1, 4096);
  if (has("max_handoff")) request.max_handoff = fields->number("max_handoff", 0, 1);
  if (has("max_error")) request.max_error = fields->number("max_error", 0, 1);
  if (has("max_handoff") + has("max_error") + request.only_checks > 1)
    fail(ErrorKind::kInvalidArgument, "give only one of max_handoff, max_error and check");
  if (has("questions") || request.only_checks) request.questions = read_questions(fields);
  return request;
}

Json describe_held_out(const engine::CalibrationResult& result) {
  Json list = Json::array();
  for (const engine::HeldOutAnswer& answer : result.answers) {
    const router::Outcome& outcome = result.calibration.held_out[list.size()];
    list.push_back({{"index", answer.index},
                    {"response", answer.response},
                    {"right", outcome.is_right},
                    {"confidence", outcome.confidence},
                    {"unfitted_confidence", outcome.unfitted_confidence},
                    {"mean_log_probability", rounded(answer.mean_log_probability, 6)},
                    {"cloud_right", result.calibration.cloud_was_asked ? Json(outcome.cloud_is_right) : Json()}});
  }
  return list;
}

Json describe(const router::OperatingPoint& point) {
  return {{"handoff_rate", rounded(point.handoff_rate, 4)},
          {"threshold", point.threshold},
          {"error", rounded(point.error, 4)},
          {"quality", rounded(point.quality, 4)},
          {"random_quality", rounded(point.random_quality, 4)}};
}

Json describe(const Calibration& calibration) {
  const router::Outcomes outcomes = calibration.held_out;
  const auto area = router::auroc(outcomes, &router::Outcome::confidence);
  const auto unfitted = router::auroc(outcomes, &router::Outcome::unfitted_confidence);
  Json curve = Json::array();
  for (const router::OperatingPoint& point : router::handoff_curve(outcomes)) curve.push_back(describe(point));
  return {{"held_out_questions", outcomes.size()},
          {"accuracy", rounded(router::operating_point(outcomes, 0).quality, 4)},
          {"auroc", area ? Json(rounded(area->value, 4)) : Json()},
          {"auroc_interval", area ? Json{rounded(area->low, 4), rounded(area->high, 4)} : Json()},
          {"unfitted_auroc", unfitted ? Json(rounded(unfitted->value, 4)) : Json()},
          {"calibration_error", rounded(router::calibration_error(outcomes), 4)},
          {"threshold", calibration.threshold},
          {"at_threshold", describe(router::operating_point(outcomes, calibration.threshold))},
          {"cloud_asked", calibration.cloud_was_asked},
          {"curve", curve}};
}

Json describe_guarantee(std::optional<double> max_error) {
  if (!max_error) return nullptr;
  return fmt::format("with {:g}% confidence, at most {:g}% of questions like these are answered locally and wrongly",
                     100 * router::kGuaranteeLevel, 100 * *max_error);
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_calibrate(nopal_model* model, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(model);
    CallContext call(self->runtime());
    const engine::CalibrationRequest asked = read_calibration_request(request);
    const engine::CalibrationResult made = engine::calibrate(*self, asked, call);
    Json json = describe(made.calibration);
    json["guarantee"] = describe_guarantee(asked.max_error);
    json["path"] = null_if_empty(made.path.string());
    json["held_out"] = describe_held_out(made);
    return json;
  });
}
