#include "engine/chat/route.h"

#include "engine/chat/cloud_request.h"
#include "engine/chat/images.h"
#include "engine/chat/recordings.h"
#include "engine/chat/reply_check.h"
#include "engine/routing/built_in.h"
#include "support/strings.h"
#include "text/grammar/schema_document.h"
#include "text/tokenizer/text_stream.h"

namespace nopal::engine {
namespace {

using router::Mode;

// `local` is the answer that it replaces, whose backends did run.
ChatResult cloud_result(const router::ChatAnswer& reply, const ChatResult& local) {
  ChatResult result{.response = reply.text, .recoveries = local.recoveries};
  result.usage.prefill_tokens = reply.prompt_tokens;
  result.usage.decode_tokens = reply.answer_tokens;
  result.usage.backends = local.usage.backends;
  if (reply.finish_reason == "length") result.finish_reason = FinishReason::kLength;
  if (reply.finish_reason == "stop") result.finish_reason = FinishReason::kStop;
  // As on the device, an answer that was cut has no calls.
  if (reply.finish_reason != "tool_calls") return result;
  result.finish_reason = FinishReason::kToolCalls;
  for (const router::FunctionCall& call : reply.calls) {
    result.calls.push_back({call.name, Json::parse(call.arguments), call.id,
                            call.extra_content.empty() ? Json() : Json::parse(call.extra_content)});
  }
  return result;
}

}  // namespace

ChatResult Route::run() && {
  const bool is_dry_run = job_.request.router.dry_run;
  if (job_.policy.mode == Mode::kLocal) {
    answer_locally(false);
  } else {
    escalate();
  }
  if (!is_dry_run) router_.record(decision_, call_);
  const bool is_final = job_.policy.mode == Mode::kCloud || !output_.can_replace();
  if (decision_.failed() && is_final && !is_dry_run && !(answer_ && output_.shows(*answer_))) {
    throw Error(ErrorKind::kNetwork, decision_.obstacle->detail);
  }
  if (!answer_ && !is_dry_run) fall_back();
  if (answer_) output_.settle(*answer_, result_);

  const bool is_larger = answering_ != &job_.first;
  result_.confidence = decision_.confidence;
  result_.confidence_calibrated = answering_->calibration->scorer.is_fitted();
  result_.confidence_threshold = decision_.threshold;
  result_.cloud_handoff = decision_.handed_off() && !is_dry_run;
  if (decision_.cause != nullptr) {
    result_.cloud_handoff_reason = decision_.obstacle ? decision_.obstacle->reason() : decision_.cause;
  } else if (is_larger) {
    result_.cloud_handoff_reason = fmt::format("larger_model: {}", first_cause_);
  }
  if (is_dry_run) {
    explanation_.destination = decision_.handed_off() ? "cloud" : is_larger ? "larger_model" : "device";
    explanation_.cause = is_larger ? first_cause_ : decision_.cause;
    if (decision_.obstacle) explanation_.obstacle = decision_.obstacle->detail;
    result_.route = explanation_;
    if (!answer_) result_.finish_reason = FinishReason::kLength;
  }
  result_.total_seconds = time_.seconds();
  return std::move(result_);
}

// Tries the first model, the larger one and the cloud in turn, until there is no cause to go on.
void Route::escalate() {
  std::optional<router::Obstacle> foreseen = router_.obstacle(job_.policy, job_.content);
  const bool has_larger = job_.larger && job_.policy.mode == Mode::kHybrid;
  decision_.cause = cause_before_answer();
  const bool is_for_cloud = decision_.cause != nullptr && std::string_view(decision_.cause) == "rule" && !foreseen;
  if (decision_.cause == nullptr) try_locally(has_larger || !foreseen);
  if (decision_.cause != nullptr && has_larger && !is_for_cloud && output_.can_replace()) {
    first_cause_ = decision_.cause;
    answering_ = &job_.larger();
    answer_.reset();
    decision_.cause = cause_before_answer();
    if (decision_.cause == nullptr) try_locally(!foreseen);
    // With no cloud configured, the larger model is the last step, and nothing has failed.
    if (!router_.has_endpoint() && answer_) decision_.cause = nullptr;
  }
  if (decision_.cause == nullptr) return;
  if (!foreseen && !output_.can_replace()) foreseen = router::Obstacle{false, "the answer had begun to stream"};
  decision_.obstacle = foreseen || job_.request.router.dry_run ? foreseen : hand_off();
}

// A cause is what makes a request one for the next step up, as "cloud_handoff_reason" names it. It is null if there is
// none.
const char* Route::cause_before_answer() const {
  const Model& model = *answering_->model;
  const router::Content& content = job_.content;
  if (job_.policy.mode == Mode::kCloud) return "mode";
  if ((content.has_media && !hears_attachments(job_.request.messages, model)) ||
      (content.kinds[router::kImages] && !model.sees()))
    return "unsupported_content";
  // The local model would refuse such a prompt, or drop its oldest turns.
  if (content.text.size() >= model.context() && model.file().tokenizer().encode(content.text).size() >= model.context())
    return "too_long";
  return router::matches_any(job_.policy.send_to_cloud, content.question, false) ? "rule" : nullptr;
}

void Route::try_locally(bool is_provisional) {
  try {
    answer_locally(is_provisional);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kTooLong) throw;
    answer_.reset();
    decision_.cause = "too_long";
    return;
  }
  if (answer_ && output_.cancelled()) return;
  if (result_.dropped_messages != 0) {
    decision_.cause = "too_long";
  } else if (is_too_complex_) {
    decision_.cause = "complexity";
  } else if (decision_.confidence.value_or(1) < decision_.threshold) {
    decision_.cause =
        result_.is_unusable && result_.finish_reason == FinishReason::kLength ? "failed_tool_call" : "low_confidence";
  }
}

// A provisional answer is held back until its confidence is clear, and may be given up.
void Route::answer_locally(bool is_provisional) {
  LocalModel& local = *answering_;
  const router::Policy& policy = job_.policy;
  // At 0 and 1 the threshold decides alone.
  const bool needs_fit = (decision_.threshold > 0 && decision_.threshold < 1) || policy.max_complexity < 1;
  if (is_provisional && needs_fit && !local.calibration->scorer.is_fitted() &&
      wants_built_in_calibration(*local.model)) {
    local.calibration = fit_built_in_calibration(*local.model, call_);
  }
  // A value that is cut is of no use, so it is not streamed while another model could still give a whole one.
  ConfidenceEstimator estimator(local.model->placed(), local.calibration->scorer,
                                {is_provisional ? decision_.threshold : 0, is_provisional ? policy.max_complexity : 1,
                                 job_.sources, is_provisional && job_.request.schema});
  answer_ = output_.begin(is_provisional, [&](const ChatEvent& event) {
    estimator.see(event);
    return estimator.verdict() == router::Verdict::kKeep;
  });
  result_ = local.generator.generate(job_.request, !is_provisional, output_, estimator, time_, call_);
  const bool was_stopped =
      estimator.verdict() == router::Verdict::kGiveUp && result_.finish_reason == FinishReason::kCancelled;
  if (was_stopped && !output_.cancelled()) answer_.reset();
  decision_.confidence = result_.is_unusable ? 0 : estimator.confidence();
  is_too_complex_ = estimator.is_too_complex();
  explanation_.kind = estimator.kind();
  explanation_.prompt_confidence = estimator.prompt_confidence();
}

std::optional<router::Obstacle> Route::hand_off() {
  const ChatRequest& request = job_.request;
  // A mistake in a schema is refused before anything is sent.
  if (request.schema) const grammar::SchemaDocument is_well_formed(*request.schema, "schema");
  Json body = cloud_request(request);
  try {
    attach_images(request, body);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return router::Obstacle{false, error.what()};
  }
  router::ChatAnswer reply;
  std::optional<OutputStream::Id> id;
  std::optional<double> first_text_seconds;
  // Some models refuse stop strings, so they are applied here too.
  text::TextStream stream;
  std::string text;
  const auto start = [&] {
    if (!output_.can_replace()) return false;
    // A local answer can still take the place of one that is blank, or that fails its schema or its tools.
    id = output_.begin(job_.policy.mode == Mode::kHybrid, [&](const ChatEvent& /*event*/) {
      return !request.schema && request.tools.empty() && !trim(text).empty();
    });
    stream = text::TextStream(request.schema ? std::vector<std::string>() : request.stop);
    text.clear();
    return true;
  };
  const auto show = [&](std::string_view part) {
    text += part;
    if (!part.empty()) output_.write(TextDelta{part});
  };
  const auto on_text = [&](std::string_view part) {
    if (!first_text_seconds) first_text_seconds = time_.seconds();
    show(stream.push(part));
  };
  const auto send = [&](router::CloudClient& cloud) {
    router::chat(cloud, body, {start, on_text, [&] { return output_.cancelled(); }}, reply);
    check_reply(reply, request);
    show(stream.finish());
  };
  try {
    if (auto obstacle = router_.hand_off(job_.policy, job_.content, send, [&] { return output_.can_replace(); }))
      return obstacle;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
  }
  for (const std::string& name : reply.dropped) {
    if (name != "stop" && name != "stream_options")
      call_.warn(fmt::format("the cloud's model does not take {}, so it answered without that", name));
  }
  reply.text = text;
  if (stream.stopped() && reply.finish_reason == "length") reply.finish_reason = "stop";
  result_ = cloud_result(reply, result_);
  result_.first_token_seconds = first_text_seconds.value_or(time_.seconds());
  answer_ = id ? *id : output_.begin(false);
  output_.write(result_.calls);
  return {};
}

void Route::fall_back() {
  try {
    answer_locally(false);
  } catch (const Error& error) {
    fail(error.kind(), "{} ({})", error.what(), decision_.obstacle->reason());
  }
}

}  // namespace nopal::engine
