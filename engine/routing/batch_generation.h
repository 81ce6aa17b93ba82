// Answers many prompts at once, which reads the weights once for them all. Each answer, and its evidence, is what a
// session would give.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "models/language/model.h"
#include "router/confidence/fit.h"
#include "text/chat/message.h"

namespace nopal::engine {

struct BatchPrompt {
  std::vector<text::Token> tokens;  // they leave room in the context for a token at least
  std::size_t max_tokens;
  float temperature = 0;
};

struct Attempt : router::Example {
  std::string response;
  double mean_log_probability = 0;
  std::size_t longest_repeat = 0;
};

// Without reasoning, since a confidence judges the answer that follows it.
std::vector<text::Token> encode_without_reasoning(const language::ModelFile& file, chat::Messages messages);

// The memory that `answer_all` takes for prompts like those of the built-in mix.
std::uint64_t batch_bytes(const language::Model& model);

// The windows are those of the evidence. The attempts have no verdict yet.
std::vector<Attempt> answer_all(const language::Model& model, std::span<const BatchPrompt> prompts, std::size_t window,
                                std::size_t doubt_window, Reporter& reporter);

}  // namespace nopal::engine
