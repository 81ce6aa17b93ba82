#include "engine/chat/generator.h"

#include <algorithm>
#include <random>

#include "engine/chat/logprobs.h"
#include "engine/chat/prepared_prompt.h"

namespace nopal::engine {
namespace {

// Splits the model's text into events while it grows, and into a result at its end.
class ReplyReader {
 public:
  ReplyReader(const PreparedPrompt& prepared, OutputStream& output)
      : format_(prepared.reply), output_(output), stream_(format_) {
    if (prepared.tools.empty()) return;
    calls_.emplace(*prepared.syntax, prepared.tools,
                   [this](const chat::ToolCallDelta& delta) { output_.write(delta); });
  }

  // False ends the answer.
  bool push(std::string_view text) {
    send(stream_.push(text));
    return !output_.cancelled() && !stream_.stopped();
  }

  ChatResult finish(const language::Completion& completion, bool has_schema) {
    using Ending = language::FinishReason;
    const bool is_cancelled =
        output_.cancelled() || (completion.finish_reason == Ending::kCancelled && !stream_.stopped());
    if (!is_cancelled) send(stream_.finish());
    const chat::ReplyParts parts = split(completion.text);
    ChatResult result{parts.response.substr(0, response_bytes_), parts.reasoning};
    if (is_cancelled) return result;
    if (stream_.stopped()) result.stop_string = stream_.stop_string();

    bool is_whole = completion.finish_reason == Ending::kStop || stream_.stopped();
    // A part of a plan can do harm, so an answer that was cut has no calls, not even its whole ones.
    if (is_whole && calls_) result.calls = calls_->calls();
    if (result.calls.empty() && !parts.calls.empty()) {
      // A value of the schema may start as a bare call does.
      is_whole = is_whole && has_schema && parts.calls.starts_with('{');
      if (is_whole) output_.write(TextDelta{result.response = parts.calls});
    }
    const bool has_looped = !is_whole && completion.finish_reason == Ending::kRepetition;
    result.finish_reason = has_looped             ? FinishReason::kRepetition
                           : !is_whole            ? FinishReason::kLength
                           : result.calls.empty() ? FinishReason::kStop
                                                  : FinishReason::kToolCalls;
    result.is_unusable =
        has_looped || (!is_whole && (has_schema || !parts.calls.empty() || (calls_ && result.response.empty())));
    return result;
  }

 private:
  void send(const chat::ReplyParts& parts) {
    if (!parts.reasoning.empty()) output_.write(ReasoningDelta{parts.reasoning});
    if (!parts.response.empty()) output_.write(TextDelta{parts.response});
    if (!parts.calls.empty()) calls_->push(parts.calls);
    response_bytes_ += parts.response.size();
  }

  // The text is split again at the end, because strings that grew with it would allocate in a decode step.
  chat::ReplyParts split(std::string_view text) const {
    chat::ReplyStream stream(format_);
    chat::ReplyParts parts = stream.push(text);
    const chat::ReplyParts& rest = stream.finish();
    parts.reasoning += rest.reasoning;
    parts.response += rest.response;
    return parts;
  }

  const chat::ReplyFormat& format_;
  OutputStream& output_;
  chat::ReplyStream stream_;
  std::optional<chat::CallStream> calls_;
  std::size_t response_bytes_ = 0;  // that were sent
};

}  // namespace

ChatResult Generator::generate(const ChatRequest& request, bool may_drop_messages, OutputStream& output,
                               language::TokenObserver& observer, const Stopwatch& time, CallContext& call) {
  PreparedPrompt prepared(request, model_, call);
  if (prepared.prompt.dropped_messages > 0 && !may_drop_messages)
    fail(ErrorKind::kTooLong, "the chat has outgrown the context");
  Admission admission(model_);
  host::Memory::Charge for_images;
  if (prepared.images) for_images = admission.admit(working_bytes(model_.placed<vision::Model>().programs()), 0, call);
  LogprobRecorder logprobs(model_.file(), request.top_logprobs.value_or(0), output, observer);
  auto insertions = prepared.images ? prepared.images->insertions(prepared.prompt, image_cache_, call)
                                    : std::vector<language::Insertion>();
  if (prepared.recordings) prepared.recordings->add_insertions(prepared.prompt, insertions, call);
  language::GenerationOptions options{
      .sampling =
          text::overridden(text::overridden(model_.file().sampling(), model_.settings().sampling), request.sampling),
      .max_tokens = request.max_tokens.value_or(UINT32_MAX),
      .draft = request.draft,
      .stop_repetition = request.stop_repetition,
      .observer = request.top_logprobs ? &logprobs : &observer,
      .constraint = prepared.constraint ? &*prepared.constraint : nullptr,
      .markers = prepared.markers,
      .insertions = insertions,
      .first_token_bias = prepared.first_token_bias,
      .admit = [&](std::uint64_t bytes, std::uint64_t held) { return admission.admit(bytes, held, call); }};
  std::ranges::copy(request.logit_bias, std::back_inserter(options.sampling.logit_bias));
  const bool samples = options.sampling.temperature > 0;
  if (samples) options.sampling.seed = request.seed ? *request.seed : std::random_device()();

  ReplyReader reader(prepared, output);
  const language::Completion completion = session_.generate(
      prepared.prompt.tokens, options, [&](std::string_view text) { return reader.push(text); }, call);
  ChatResult result = reader.finish(completion, request.schema.has_value());
  if (request.top_logprobs) result.logprobs = std::move(logprobs.tokens);
  if (samples) result.seed = options.sampling.seed;
  result.dropped_messages = prepared.prompt.dropped_messages;
  result.dropped_tools = prepared.dropped_tools;
  result.usage = static_cast<const language::Usage&>(completion);
  result.first_token_seconds = time.seconds() - completion.decode_seconds;

  std::vector<const host::Program*> programs;
  if (prepared.images) {
    prepared.images->add_backends(result.usage.backends);
    programs = model_.placed<vision::Model>().programs();
  }
  programs.push_back(&model_.placed().program());
  for (const host::Program* program : programs) {
    for (const auto& [backend, reason] : program->exclusions()) result.recoveries.push_back({backend->name(), reason});
  }
  for (const auto& [backend, reason] : completion.setbacks) result.recoveries.push_back({backend->name(), reason});
  return result;
}

}  // namespace nopal::engine
