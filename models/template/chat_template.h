// A model's Jinja chat template, rendered as transformers' apply_chat_template renders it.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/json_fwd.h"

namespace nopal {

// Immutable: copies are cheap, and any number of threads may render at once.
class ChatTemplate {
 public:
  // `variables` is null, or an object of those that every rendering sees, such as bos_token and eos_token.
  // A syntax error is kBadFile, and Jinja that is not implemented is kUnsupported; both name the line.
  ChatTemplate(std::string_view source, const Json& variables);

  // `messages` is an array; `tools` is an array or null; `extra` is null, or an object of further variables, such as
  // enable_thinking. A template that refuses the chat, or fails on it, is kInvalidArgument; a runaway one is kTooLong.
  std::string render(const Json& messages, const Json& tools, bool add_generation_prompt, const Json& extra) const;

 private:
  struct Parsed;
  std::shared_ptr<const Parsed> parsed_;
};

}  // namespace nopal
