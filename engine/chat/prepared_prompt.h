// A request made ready for a local model: its prompt, and the format that its answer must have.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "engine/chat/recordings.h"
#include "engine/chat/request.h"
#include "engine/model.h"
#include "models/vision/prompt_images.h"
#include "text/chat/renderer.h"
#include "text/chat/reply.h"
#include "text/grammar/token_matcher.h"

namespace nopal::engine {

// What shows a model the request's schema. It is empty if there is none, or none to show.
std::string schema_note(const ChatRequest& request);

// Refuses a mistake in a tool's schema if the request is strict, and otherwise warns of it. Both must outlive it.
chat::OnMistake mistake_handler(const ChatRequest& request, Reporter& reporter);

class PreparedPrompt {
 public:
  // The request and the model must outlive it.
  PreparedPrompt(const ChatRequest& request, Model& model, Reporter& reporter);
  PreparedPrompt(const PreparedPrompt&) = delete;
  PreparedPrompt& operator=(const PreparedPrompt&) = delete;

  chat::Prompt prompt;
  std::optional<vision::PromptImages> images;
  std::optional<PromptRecordings> recordings;
  std::vector<chat::Tool> tools;  // those that the model is shown
  std::vector<std::string> dropped_tools;
  const chat::Syntax* syntax = nullptr;  // of calls, if there are tools or there were calls
  chat::ReplyFormat reply;
  std::vector<text::Token> markers;  // the special tokens that are spelled in the answer
  std::vector<text::LogitBias> first_token_bias;
  std::optional<grammar::TokenMatcher> constraint;

 private:
  void encode_text();
  void load_images();
  chat::Prompt encode(chat::Messages messages, std::span<const std::size_t> shown_tools) const;
  void encode_chat(Reporter& reporter);
  void report_unenforced(Reporter& reporter) const;
  void choose_reply_format();
  void discourage_another_call();
  void choose_thinking();
  void add_marker(std::string_view text);
  void add_special_tokens(std::string_view text);
  grammar::NodeId add_words();
  grammar::NodeId add_answer();
  grammar::NodeId add_thinking(grammar::NodeId answer);

  const ChatRequest& request_;
  Model& model_;
  const language::ModelFile& file_;
  chat::OnMistake on_mistake_;
  std::optional<grammar::Schema> schema_;
  std::string schema_note_;  // that shows it to the model, or empty
  grammar::Grammar grammar_;
};

}  // namespace nopal::engine
