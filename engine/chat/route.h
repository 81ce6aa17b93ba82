// Answers one request on the device or in the cloud, as the policy and the local answer's confidence decide.
#pragma once

#include <functional>
#include <optional>

#include "engine/chat/local_model.h"
#include "engine/chat/output_stream.h"
#include "router/router.h"

namespace nopal::engine {

class Route {
 public:
  // `larger` opens the larger model on the device, and is empty if there is none. `sources` are the passages and the
  // question, if the answer must come from documents.
  struct Job {
    LocalModel& first;
    std::function<LocalModel&()> larger;
    const ChatRequest& request;
    const router::Policy& policy;
    const router::Content& content;  // that the request would give away; not read in local mode
    std::string_view sources;
  };

  // All the arguments must outlive it. `time` began with the call.
  Route(const Job& job, OutputStream& output, const Stopwatch& time, CallContext& call)
      : job_(job),
        router_(*job.first.model->runtime().router),
        answering_(&job.first),
        output_(output),
        time_(time),
        call_(call),
        decision_{"completion", job.policy.mode, *job.policy.threshold} {}

  ChatResult run() &&;

 private:
  void escalate();
  const char* cause_before_answer() const;
  void try_locally(bool is_provisional);
  void answer_locally(bool is_provisional);
  void fall_back();
  std::optional<router::Obstacle> hand_off();

  const Job& job_;
  router::Router& router_;
  LocalModel* answering_;
  OutputStream& output_;
  const Stopwatch& time_;
  CallContext& call_;
  router::Decision decision_;
  const char* first_cause_ = nullptr;  // for leaving the first model
  RouteExplanation explanation_{};
  bool is_too_complex_ = false;
  ChatResult result_;
  std::optional<OutputStream::Id> answer_;  // that `result_` holds, once there is a whole one
};

}  // namespace nopal::engine
