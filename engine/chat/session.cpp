#include "engine/chat/session.h"

#include <algorithm>

#include "engine/chat/cloud_request.h"
#include "engine/chat/prepared_prompt.h"
#include "engine/chat/route.h"
#include "engine/routing/confidence.h"
#include "engine/store.h"
#include "text/chat/prompt.h"

namespace nopal::engine {

namespace {

auto last_question(ChatRequest& request) {
  return std::ranges::find(request.messages.rbegin(), request.messages.rend(), "user", &chat::Message::role);
}

}  // namespace

ChatSession::ChatSession(std::shared_ptr<Model> model) : first_(std::move(model)), rag_(first_.model) {}

ChatResult ChatSession::complete(ChatRequest request, const ChatListener& listener) {
  const Stopwatch time;
  CallContext call(model().runtime(), cancellations);
  model().require_intact();
  // A cloud model has other token ids, and cannot fill in the middle or continue a message.
  if (request.suffix || !request.logit_bias.empty() || request.continue_final_message) {
    request.router.mode = router::Mode::kLocal;
  }
  const router::Policy& owner = model().runtime().router->policy();
  const router::Policy policy =
      router::narrow_policy(owner, owner.threshold.value_or(first_.calibration->threshold), request.router);
  OutputStream output(listener, request.router.retract, call);
  for (const chat::ToolDefinition& tool : request.tools) {
    if (tool.mistakes.empty()) continue;
    const std::size_t more = tool.mistakes.size() - 1;
    mistake_handler(request, call)(
        tool.mistakes[0], more == 0 ? "that is left out" : fmt::format("that and {} more mistakes are left out", more));
  }

  // Rules go by what was asked, not by what was retrieved.
  const bool may_leave = policy.mode != router::Mode::kLocal;
  router::Content content = may_leave ? router::survey(cloud_request(request)) : router::Content();
  std::vector<Passage> sources = request.rag ? add_passages(request, call) : std::vector<Passage>();
  output.write_sources(sources);
  if (may_leave && !sources.empty()) {
    router::Content with_passages = router::survey(cloud_request(request));
    content.other_text += content.text + with_passages.other_text;
    content.text = std::move(with_passages.text);
    content.kinds.set(router::kDocuments);
  }

  if (request.router.has_documents) content.kinds.set(router::kDocuments);

  const std::string passages = sources.empty() ? "" : last_question(request)->text();
  Route::Job job{first_, {}, request, policy, content, passages};
  const std::string& larger = model().runtime().router->settings().larger_model;
  if (!larger.empty() && settings_of(model().runtime(), larger).source != model().settings().source) {
    job.larger = [&]() -> LocalModel& {
      return larger_ ? *larger_ : larger_.emplace(share_model(model().shared_runtime(), larger, call));
    };
  }
  ChatResult result = Route(job, output, time, call).run();
  result.sources = std::move(sources);
  return result;
}

// Passages get what the answer, the system messages and the tools leave of the context. Old turns make way for them.
std::vector<Passage> ChatSession::add_passages(ChatRequest& request, CallContext& call) {
  const auto question = last_question(request);
  if (question == request.messages.rend())
    fail(ErrorKind::kInvalidArgument, "answering from documents needs a message from the user");

  std::vector<chat::Message> fixed;
  std::ranges::copy_if(request.messages, std::back_inserter(fixed),
                       [](const chat::Message& message) { return message.role == "system"; });
  fixed.push_back({"user", {""}});
  std::string text = model().file().renderer().render(fixed) + schema_note(request);
  for (const chat::ToolDefinition& tool : request.tools) text += dump_json(*tool.definition);
  const std::size_t context = model().context();
  const std::size_t answer = std::min<std::size_t>(request.max_tokens.value_or(UINT32_MAX), context / 4 + 1);
  const std::size_t taken = std::min(answer + model().file().tokenizer().encode(text).size(), context);

  Rag::Augmented augmented =
      rag_.augment(*request.rag, {request.messages.begin(), question.base()}, context - taken, call);
  if (augmented.passages.empty()) return {};
  std::erase_if(question->content, [](const chat::Part& part) { return std::holds_alternative<std::string>(part); });
  question->content.emplace_back(std::move(augmented.text));
  return std::move(augmented.passages);
}

void ChatSession::trim(bool drop_cache) {
  first_.generator.trim(drop_cache);
  if (larger_) larger_->generator.trim(drop_cache);
  rag_.trim();
}

void ChatSession::restore(const Path& path) {
  CallContext call(model().runtime(), cancellations);
  model().require_intact();
  first_.generator.session().restore(path, call);
}

}  // namespace nopal::engine
