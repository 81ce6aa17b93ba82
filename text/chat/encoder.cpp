#include "text/chat/encoder.h"

#include <algorithm>
#include <bitset>
#include <map>

#include "support/json.h"
#include "support/utf8.h"

namespace nopal::chat {
namespace {

using text::Token;
using Tokens = std::span<const Token>;

constexpr std::string_view kIdeographStart = "\xF0\xA9";

// To tell what people and tools wrote from the template's own text, it renders the chat again with a stand-in for each
// character that could start a control token.
class ChatEncoder {
 public:
  ChatEncoder(const text::Tokenizer& tokenizer, const Renderer& renderer)
      : tokenizer_(tokenizer), renderer_(renderer) {}

  Prompt encode(Messages messages, const PromptOptions& options) {
    const auto& [tools, variables, context, continues] = options;
    Prompt prompt{.text = renderer_.render(messages, tools, variables, continues),
                  .images = images_in(messages),
                  .recordings = recordings_in(messages)};
    if (prompt.text.size() > kQuicklyTokenizedBytes) {
      refuse_if_far_too_long(tokenizer_, renderer_.render(never_dropped(messages), tools, variables), context);
    }
    prompt.tokens = tokenizer_.encode(prompt.text);
    note_ideographs(prompt.text);

    std::string disguised = prompt.text;
    std::vector<Token> tokens = prompt.tokens;
    while (add_stand_ins(tokens)) {
      std::string text = renderer_.render(disguise(messages), disguise(tools), variables, continues);
      if (text != disguised) tokens = tokenizer_.encode(disguised = std::move(text));
    }
    if (controls_in(tokens) != controls_in(prompt.tokens)) prompt.tokens = reveal(disguised, tokens);
    return prompt;
  }

 private:
  // Markers such as <tool_response> are often not flagged as special.
  bool is_control(Token token) const {
    const std::string_view piece = tokenizer_.piece(token);
    if (tokenizer_.is_special(token)) return !piece.empty();
    const bool is_tag = piece.size() > 3 && piece.starts_with('<') && piece.ends_with('>');
    if (renderer_.dialect().needs_result_tags && (piece == kResultStart || piece == kResultEnd)) return true;
    return is_tag && (piece[1] == '|' || renderer_.source().find(piece) != std::string_view::npos);
  }

  std::vector<Token> controls_in(std::vector<Token> tokens) const {
    std::erase_if(tokens, [&](Token token) { return !is_control(token); });
    return tokens;
  }

  // False if every control token's first character has one already. They are rare ideographs, which templates print as
  // they are.
  bool add_stand_ins(const std::vector<Token>& tokens) {
    const std::size_t before = stand_ins_.size();
    for (const Token token : controls_in(tokens)) {
      const std::string_view piece = tokenizer_.piece(token);
      const auto [entry, is_new] =
          stand_ins_.try_emplace(std::string(piece.substr(0, text::first_character(piece).size)));
      if (is_new) entry->second = take_ideograph();
    }
    return stand_ins_.size() > before;
  }

  // `text` is valid UTF-8.
  void note_ideographs(std::string_view text) {
    for (std::size_t at = 0; (at = text.find(kIdeographStart, at)) != std::string_view::npos; at += 4) {
      is_taken_.set((text[at + 2] & 63) << 6 | (text[at + 3] & 63));
    }
  }

  std::string take_ideograph() {
    if (is_taken_.all()) fail(ErrorKind::kInvalidArgument, "the chat holds too many rare ideographs");
    std::size_t index = 0;
    while (is_taken_[index]) ++index;
    is_taken_.set(index);
    return std::string(kIdeographStart) + static_cast<char>(0x80 | index >> 6) + static_cast<char>(0x80 | index % 64);
  }

  std::string swap_characters(std::string_view text, bool reveals) const {
    std::string result;
    while (!text.empty()) {
      const auto pair = std::ranges::find_if(
          stand_ins_, [&](const auto& entry) { return text.starts_with(reveals ? entry.second : entry.first); });
      const bool swaps = pair != stand_ins_.end();
      result += swaps ? std::string_view(reveals ? pair->first : pair->second) : text.substr(0, 1);
      text.remove_prefix(swaps ? (reveals ? pair->second : pair->first).size() : 1);
    }
    return result;
  }

  Json disguise(const Json& value) const {
    if (value.is_string()) return swap_characters(value.get_ref<const std::string&>(), false);
    if (!value.is_structured()) return value;
    Json result(value.type());
    for (const auto& item : value.items()) {
      (value.is_array() ? result.emplace_back() : result[swap_characters(item.key(), false)]) = disguise(item.value());
    }
    return result;
  }

  std::vector<Message> disguise(Messages messages) const {
    const auto swap = [&](std::string& text) { text = swap_characters(text, false); };
    std::vector<Message> result(messages.begin(), messages.end());
    for (Message& message : result) {
      for (Part& part : message.content) {
        if (auto* text = std::get_if<std::string>(&part)) swap(*text);
      }
      for (ToolCall& call : message.tool_calls) {
        for (std::string* text : {&call.id, &call.name}) swap(*text);
        call.arguments = disguise(call.arguments);
      }
      for (std::string* text : {&message.name, &message.tool_call_id}) swap(*text);
      message.template_fields = disguise(message.template_fields);
    }
    return result;
  }

  // Keeps the control tokens, and encodes again each stretch between them that has a stand-in.
  std::vector<Token> reveal(std::string_view text, Tokens tokens) const {
    std::vector<Token> result;
    for (;;) {
      const auto control = std::ranges::find_if(tokens, [&](Token token) { return is_control(token); });
      const std::string_view piece = control != tokens.end() ? tokenizer_.piece(*control) : "";
      const std::string_view stretch = text.substr(0, piece.empty() ? text.size() : text.find(piece));
      if (const std::string plain = swap_characters(stretch, true); plain != stretch) {
        for (const Token token : tokenizer_.encode_plain(plain)) append_as_text(token, result);
      } else {
        result.insert(result.end(), tokens.begin(), control);
      }
      if (control == tokens.end()) return result;
      result.push_back(*control);
      tokens = {control + 1, tokens.end()};
      text.remove_prefix(std::min(stretch.size() + piece.size(), text.size()));
    }
  }

  // A control token is spelled with the longest other tokens that fit.
  void append_as_text(Token token, std::vector<Token>& tokens) const {
    if (!is_control(token)) return tokens.push_back(token);
    std::string_view rest = tokenizer_.piece(token);
    for (std::size_t size = rest.size(); size > 0; --size) {
      const std::optional<Token> part = tokenizer_.find(rest.substr(0, size));
      if (!part || is_control(*part)) continue;
      tokens.push_back(*part);
      rest.remove_prefix(size);
      size = rest.size() + 1;
    }
  }

  const text::Tokenizer& tokenizer_;
  const Renderer& renderer_;
  std::map<std::string, std::string> stand_ins_;  // by the character
  std::bitset<1 << 12> is_taken_;                 // by the last two bytes of an ideograph
};

}  // namespace

Prompt encode_chat(const text::Tokenizer& tokenizer, const Renderer& renderer, Messages messages,
                   const PromptOptions& options) {
  Prompt prompt = ChatEncoder(tokenizer, renderer).encode(messages, options);
  // A template writes its own start token.
  const Tokens prefix = renderer.chat_template() ? Tokens() : tokenizer.prefix();
  prompt.tokens.insert(prompt.tokens.begin(), prefix.begin(), prefix.end());
  return prompt;
}

}  // namespace nopal::chat
