// The tokens that a model reads, and how a chat is truncated to fit its context.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "text/chat/message.h"
#include "text/tokenizer/tokenizer.h"

namespace nopal::chat {

struct Prompt {
  std::vector<text::Token> tokens;
  std::size_t dropped_messages = 0;
  std::string text;
  std::vector<std::size_t> images;                      // those that it shows, by their index in the whole chat
  std::vector<std::shared_ptr<const Json>> recordings;  // the parts that it plays
};

// The text is the caller's own, so it may spell special tokens.
Prompt plain_prompt(const text::Tokenizer& tokenizer, std::string_view text);

constexpr std::size_t kQuicklyTokenizedBytes = 64 << 10;
// Tokenizes little more of a longer text than the context could hold. One that passes may still be too long.
void refuse_if_far_too_long(const text::Tokenizer& tokenizer, std::string_view text, std::size_t context);

// The tokens that a prompt should leave free.
std::size_t room_for_answer(std::size_t context, std::size_t max_tokens);

// The system messages and the last turn.
std::vector<Message> never_dropped(Messages messages);
// Drops the oldest of the other turns until there is room for the answer. The result may still be too long.
Prompt truncated_prompt(Messages messages, const std::function<Prompt(Messages)>& encode, std::size_t context,
                        std::size_t max_tokens);

}  // namespace nopal::chat
