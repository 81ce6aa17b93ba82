#include "sdk/routing/exam.h"

#include <deque>
#include <future>

#include "models/language/prompt.h"
#include "router/cloud/chat.h"
#include "router/confidence/grading.h"
#include "router/router.h"
#include "sdk/routing/batch.h"
#include "support/json.h"

namespace nopal::sdk {
namespace {

Json request_for(const Exam& exam, const Question& question) {
  Json messages = Json::array();
  if (!exam.system.empty()) messages.push_back({{"role", "system"}, {"content", exam.system}});
  messages.push_back({{"role", "user"}, {"content", question.text}});
  return {{"messages", messages}, {"max_tokens", exam.max_tokens}, {"temperature", 0}};
}

std::vector<text::Token> prompt_for(const Json& request, const Model& model) {
  const std::string text = language::render_chat(model.file(), request["messages"], nullptr);
  return model.file().chat_template() ? model.file().tokenizer().encode(text)
                                      : language::plain_prompt(model.file(), text).tokens;
}

void require_none(const std::optional<router::Obstacle>& obstacle) {
  if (!obstacle) return;
  fail(obstacle->is_failure ? ErrorKind::kNetwork : ErrorKind::kInvalidArgument, "cannot ask the cloud: {}",
       obstacle->detail);
}

std::string ask(router::Router& router, const Json& request, const Call& call) {
  router::ChatAnswer answer;
  const router::ChatListener listener{[] { return true; }, [](std::string_view) {}, [&] { return call.cancelled(); }};
  require_none(router.hand_off(router.policy(), router::survey(request), [&](router::CloudClient& cloud) {
    router::chat(cloud, router::chat_request(request), listener, answer);
  }));
  return answer.text;
}

}  // namespace

std::vector<Attempt> Exam::ask_model(Model& model, const std::vector<Question>& questions, Call& call) const {
  Prompts prompts;
  for (const Question& question : questions) {
    prompts.push_back(prompt_for(request_for(*this, question), model));
    if (prompts.back().empty() || prompts.back().size() >= model.context()) {
      fail(ErrorKind::kTooLong, "question {} makes {} tokens, which do not fit a context of {}", prompts.size(),
           prompts.back().size(), model.context());
    }
    model.placed().require_known(prompts.back());
  }
  std::vector<Attempt> attempts(questions.size());
  const auto grade = [&](std::size_t index, std::string text, const router::Evidence& evidence) {
    const bool is_right = router::holds_an_answer(text, questions[index].answers);
    attempts[index] = {{evidence.doubt(), {evidence.states().begin(), evidence.states().end()}, is_right},
                       std::move(text),
                       evidence.mean_log_probability(),
                       evidence.longest_repeat()};
  };
  answer_all(model.placed(), prompts, max_tokens, grade, call);
  return attempts;
}

void Exam::require_way_to_cloud(Runtime& runtime, const std::vector<Question>& questions) const {
  for (const Question& question : questions) {
    require_none(runtime.router->obstacle(runtime.router->policy(), router::survey(request_for(*this, question))));
  }
}

std::vector<std::string> Exam::ask_cloud(Runtime& runtime, const std::vector<Question>& questions, Call& call) const {
  constexpr std::size_t kAtOnce = 4;
  const router::Policy& policy = runtime.router->policy();
  std::vector<std::string> responses;
  std::deque<std::future<std::string>> pending;
  while (responses.size() < questions.size()) {
    call.progress("asking the cloud", static_cast<double>(responses.size()), static_cast<double>(questions.size()));
    for (std::size_t next = responses.size() + pending.size(); pending.size() < kAtOnce && next < questions.size();
         ++next) {
      pending.push_back(std::async(
          std::launch::async, [&, next] { return ask(*runtime.router, request_for(*this, questions[next]), call); }));
    }
    responses.push_back(pending.front().get());
    pending.pop_front();
    runtime.router->record({"calibration", policy.mode, 1, {}, "asked"}, call);
  }
  return responses;
}

}  // namespace nopal::sdk
