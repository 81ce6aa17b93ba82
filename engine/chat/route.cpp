#include "engine/chat/route.h"

#include "engine/chat/cloud_request.h"
#include "engine/chat/images.h"
#include "engine/chat/recordings.h"
#include "engine/chat/reply_check.h"
#include "engine/routing/confidence.h"
#include "text/grammar/schema_document.h"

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

ChatResult Route::run(const router::Content& content) {
  router::Router& router = *model_.runtime().router;
  if (policy_.mode == Mode::kLocal) {
    answer_locally(false);
  } else {
    decision_.cause = cause_before_answer(content);
    const std::optional<router::Obstacle> foreseen = router.obstacle(policy_, content);
    if (decision_.cause == nullptr) try_locally(!foreseen);
    if (decision_.cause != nullptr) decision_.obstacle = foreseen ? foreseen : hand_off(content);
  }
  router.record(decision_, call_);
  if (decision_.failed() && policy_.mode == Mode::kCloud) throw Error(ErrorKind::kNetwork, decision_.obstacle->detail);
  if (!answer_) fall_back();
  output_.settle(*answer_, result_);

  result_.confidence = decision_.confidence;
  result_.confidence_calibrated = scorer_.is_fitted();
  result_.confidence_threshold = decision_.threshold;
  result_.cloud_handoff = decision_.handed_off();
  if (decision_.cause != nullptr)
    result_.cloud_handoff_reason = decision_.obstacle ? decision_.obstacle->reason() : decision_.cause;
  result_.total_seconds = time_.seconds();
  return std::move(result_);
}

// A cause is what makes a request one for the cloud, as "cloud_handoff_reason" names it. It is null if there is none.
const char* Route::cause_before_answer(const router::Content& content) const {
  if (policy_.mode == Mode::kCloud) return "mode";
  if ((content.has_media && !hears_attachments(request_.messages, model_)) ||
      (content.kinds[router::kImages] && !model_.sees()))
    return "unsupported_content";
  // The local model would refuse such a prompt, or drop its oldest turns, but only after it had read the rest.
  if (content.text.size() >= model_.context() &&
      model_.file().tokenizer().encode(content.text).size() >= model_.context())
    return "too_long";
  if (router::matches_any(policy_.send_to_cloud, content.question, false)) return "rule";
  const bool is_complex = policy_.max_complexity < 1 && router::complexity(content.question) > policy_.max_complexity;
  return is_complex ? "complexity" : nullptr;
}

const char* Route::cause_after_answer() const {
  if (result_.dropped_messages != 0) return "too_long";
  if (decision_.confidence.value_or(1) >= decision_.threshold) return nullptr;
  return result_.is_unusable && result_.finish_reason == FinishReason::kLength ? "failed_tool_call" : "low_confidence";
}

// A provisional answer may be given up, and replaced.
void Route::answer_locally(bool is_provisional) {
  ConfidenceEstimator estimator(model_.placed(), scorer_, is_provisional ? decision_.threshold : 0);
  answer_ = output_.begin(is_provisional);
  result_ = generator_.generate(request_, output_, estimator, time_, call_);
  if (estimator.gave_up() && !output_.cancelled()) answer_.reset();
  decision_.confidence = result_.is_unusable ? 0 : estimator.confidence();
}

void Route::try_locally(bool is_provisional) {
  try {
    answer_locally(is_provisional);
    if (!answer_ || !output_.cancelled()) decision_.cause = cause_after_answer();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kTooLong) throw;
    answer_.reset();
    decision_.cause = "too_long";
  }
}

std::optional<router::Obstacle> Route::hand_off(const router::Content& content) {
  // A mistake in a schema is refused before anything is sent.
  if (request_.schema) const grammar::SchemaDocument is_well_formed(*request_.schema, "schema");
  Json body = cloud_request(request_);
  try {
    attach_images(request_, body);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    return router::Obstacle{false, error.what()};
  }

  router::ChatAnswer reply;
  std::optional<OutputStream::Id> id;
  std::optional<double> first_text_seconds;
  const auto start = [&] {
    // In hybrid mode the cloud's text is provisional too: if its stream breaks, the local answer takes its place.
    id = output_.begin(policy_.mode == Mode::kHybrid);
    return output_.can_replace();
  };
  const auto on_text = [&](std::string_view text) {
    if (!first_text_seconds) first_text_seconds = time_.seconds();
    if (!text.empty()) output_.write(TextDelta{text});
  };
  const auto send = [&](router::CloudClient& cloud) {
    router::chat(cloud, body, {start, on_text, [&] { return output_.cancelled(); }}, reply);
    check_reply(reply, request_);
  };
  try {
    if (auto obstacle = model_.runtime().router->hand_off(policy_, content, send)) return obstacle;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCancelled) throw;
  }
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
