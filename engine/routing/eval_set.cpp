#include "engine/routing/eval_set.h"

#include <deque>
#include <future>

#include "engine/chat/cloud_request.h"
#include "engine/chat/reply_check.h"
#include "engine/routing/batch_generation.h"
#include "router/cloud/chat.h"
#include "router/confidence/grading.h"
#include "router/router.h"
#include "text/chat/encoder.h"

namespace nopal::engine {
namespace {

ChatRequest request_for(const EvalSet& set, const Question& question) {
  ChatRequest request{.max_tokens = set.max_tokens, .sampling = {{text::kTemperature, 0}}};
  if (!set.system.empty()) request.messages.push_back({"system", {set.system}});
  request.messages.push_back({"user", {question.text}});
  return request;
}

ChatRequest judging_request(const EvalSet& set, const Question& question, const std::string& answer) {
  return {
      .messages = {
          {"user",
           {fmt::format("A small model answered a request. Its answer may be cut short, which is no fault.\n\n"
                        "<instructions>\n{}\n</instructions>\n<request>\n{}\n</request>\n<answer>\n{}\n</answer>\n\n"
                        "Is this answer correct, and about as useful as yours would be? Reply with only YES or NO.",
                        set.system, question.text, answer)}}}};
}

// Keeps a warning for the thread that made the call.
struct Reply final : Reporter {
  void warn(std::string_view message) override { warning = message; }

  std::optional<std::string> text;
  std::string warning;
};

Reply ask(router::Router& router, const ChatRequest& request, bool may_stay, const CallContext& call) {
  const Json body = cloud_request(request);
  router::ChatAnswer answer;
  const router::ChatListener listener{[] { return true; }, [](std::string_view) {}, [&] { return call.cancelled(); }};
  router::Decision decision{"calibration", router.policy().mode, 1, {}, "asked"};
  decision.obstacle = router.hand_off(router.policy(), router::survey(body), [&](router::CloudClient& cloud) {
    router::chat(cloud, body, listener, answer);
    check_reply(answer, request);
  });
  // Logged here, so that a question that is under way when another fails has its line too.
  Reply reply;
  router.record(decision, reply);
  if (!decision.obstacle) {
    reply.text = std::move(answer.text);
  } else if (decision.obstacle->is_failure || !may_stay) {
    fail_to_ask_cloud(*decision.obstacle);
  }
  return reply;
}

std::optional<bool> grade_reply(const Question& question, const std::optional<std::string>& reply) {
  if (!reply) return {};
  if (!question.answers.empty()) return router::holds_an_answer(*reply, question.answers);
  const std::string start = reply->substr(0, reply->find_first_of(" \n", reply->find_first_not_of(" \n")));
  const bool is_yes = router::holds_an_answer(start, {"yes"});
  return is_yes || router::holds_an_answer(start, {"no"}) ? std::optional(is_yes) : std::nullopt;
}

}  // namespace

void fail_to_ask_cloud(const router::Obstacle& obstacle) {
  fail(obstacle.is_failure ? ErrorKind::kNetwork : ErrorKind::kInvalidArgument, "cannot ask the cloud: {}",
       obstacle.detail);
}

std::vector<Attempt> EvalSet::ask_model(Model& model, CallContext& call) const {
  // A judge needs more of an answer than its first words.
  constexpr std::uint32_t kTokensToJudge = 128;
  std::vector<BatchPrompt> prompts;
  for (const Question& question : questions) {
    const std::vector<text::Token> tokens =
        encode_without_reasoning(model.file(), request_for(*this, question).messages);
    if (tokens.empty() || tokens.size() >= model.context()) {
      fail(ErrorKind::kTooLong, "question {} makes {} tokens, which do not fit a context of {}", prompts.size() + 1,
           tokens.size(), model.context());
    }
    model.placed().require_known(tokens);
    prompts.push_back({tokens, question.answers.empty() ? std::max(max_tokens, kTokensToJudge) : max_tokens});
  }
  std::vector<Attempt> attempts = answer_all(model.placed(), prompts, window, doubt_window, call);
  for (std::size_t i = 0; i < attempts.size(); ++i) {
    attempts[i].is_right = router::holds_an_answer(attempts[i].response, questions[i].answers);
  }
  return attempts;
}

std::optional<router::Obstacle> EvalSet::obstacle(Runtime& runtime, const Question& question) const {
  return runtime.router->obstacle(runtime.router->policy(),
                                  router::survey(cloud_request(request_for(*this, question))));
}

std::vector<std::optional<bool>> EvalSet::ask_cloud(Runtime& runtime, std::span<const Attempt> attempts,
                                                    CallContext& call) const {
  constexpr std::size_t kAtOnce = 4;
  const auto ask_about = [&](std::size_t i) {
    const Question& question = questions[i];
    const bool judges = question.answers.empty();
    return ask(*runtime.router,
               judges ? judging_request(*this, question, attempts[i].response) : request_for(*this, question), judges,
               call);
  };
  std::vector<std::optional<bool>> grades;
  std::deque<std::future<Reply>> pending;
  while (grades.size() < questions.size()) {
    call.progress("asking the cloud", static_cast<double>(grades.size()), static_cast<double>(questions.size()));
    for (std::size_t next = grades.size() + pending.size(); pending.size() < kAtOnce && next < questions.size();
         ++next) {
      pending.push_back(std::async(std::launch::async, ask_about, next));
    }
    const Reply reply = pending.front().get();
    if (!reply.warning.empty()) call.warn(reply.warning);
    grades.push_back(grade_reply(questions[grades.size()], reply.text));
    pending.pop_front();
  }
  return grades;
}

}  // namespace nopal::engine
