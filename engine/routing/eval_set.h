// Puts questions to the local model, and to the cloud.
#pragma once

#include <string>
#include <vector>

#include "engine/model.h"
#include "engine/routing/batch_generation.h"
#include "router/router.h"

namespace nopal::engine {

struct Question {
  std::string text;
  std::vector<std::string> answers;  // without any, the cloud judges the local answer
};

[[noreturn]] void fail_to_ask_cloud(const router::Obstacle& obstacle);

struct EvalSet {
  std::vector<Question> questions;
  std::string system;
  std::uint32_t max_tokens;
  std::size_t window, doubt_window;  // of the evidence

  // Those with answers are graded.
  std::vector<Attempt> ask_model(Model& model, CallContext& call) const;
  // What would stop this one from being sent.
  std::optional<router::Obstacle> obstacle(Runtime& runtime, const Question& question) const;
  // For each with answers, whether the cloud's reply holds one. For the others, whether it finds `attempts`' answer as
  // good as its own; nothing if the policy keeps that answer here, or the reply is neither yes nor no.
  std::vector<std::optional<bool>> ask_cloud(Runtime& runtime, std::span<const Attempt> attempts,
                                             CallContext& call) const;
};

}  // namespace nopal::engine
