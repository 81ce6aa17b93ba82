#include "text/chat/renderer.h"

#include "text/chat/calls.h"
#include "text/chat/turns.h"
#include "text/grammar/values.h"

namespace nopal::chat {
namespace {

constexpr const char* kInstructions = R"(You can call these tools:

{}
To call a tool, answer only like this, without a code block:
{{"name": "tool_name", "arguments": {{"argument_name": "value"}}}}
Put a comma between calls if you need several. If no tool fits the request, answer in words.)";

// Without these around its results, a small model makes its call again, or repeats the message.
constexpr const char* kBeforeResults = "Here is what you found:";
constexpr const char* kAfterResults = "Now answer me in a full sentence.";
// Marks where the last message's text ends in the prompt.
constexpr std::string_view kEndOfText = "NOPAL_END_OF_TEXT";

std::string instructions_for(const Json& tools) {
  std::string list;
  for (const Json& tool : tools) list += grammar::spaced_text(tool["function"]) + '\n';
  return fmt::format(kInstructions, list);
}

// Once a small model has answered in words, it ignores tools that were explained before that answer. So in a longer
// chat they are explained just before the last question.
void add_instructions(const Json& tools, std::vector<Message>& messages) {
  const auto question = std::ranges::find(messages.rbegin(), messages.rend(), "user", &Message::role);
  if (std::ranges::count(question, messages.rend(), "assistant", &Message::role) > 0) {
    messages.insert(std::prev(question.base()), {"system", {instructions_for(tools)}});
    return;
  }
  if (messages[0].role != "system") messages.insert(messages.begin(), {"system"});
  messages[0].content.emplace_back((messages[0].text().empty() ? "" : "\n") + instructions_for(tools));
}

// Text parts in a row become one, a line apart, so that "12" and "34" are not read as 1234.
Json template_parts(const std::vector<Part>& content) {
  Json parts = Json::array();
  for (const Part& part : content) {
    const auto* text = std::get_if<std::string>(&part);
    if (text == nullptr) {
      const auto* attachment = std::get_if<Attachment>(&part);
      parts.push_back({{"type", attachment != nullptr && attachment->is_recording() ? "audio" : "image"}});
    } else if (!parts.empty() && parts.back().contains("text")) {
      parts.back()["text"].get_ref<std::string&>() += "\n" + *text;
    } else if (!text->empty()) {
      parts.push_back({{"type", "text"}, {"text", *text}});
    }
  }
  if (parts.empty()) parts.push_back({{"type", "text"}, {"text", ""}});
  return parts;
}

// Some templates look only at whether a key is there, so empty ones are left out.
Json template_message(const Message& message, bool needs_parts) {
  Json parts = template_parts(message.content);
  const bool is_string = !needs_parts && parts.size() == 1 && parts[0].contains("text");
  Json result = {{"role", message.role}, {"content", std::move(is_string ? parts[0]["text"] : parts)}};
  if (!message.name.empty()) result["name"] = message.name;
  if (!message.tool_call_id.empty()) result["tool_call_id"] = message.tool_call_id;
  if (!message.template_fields.is_null()) result.update(message.template_fields);
  for (const ToolCall& call : message.tool_calls) {
    result["tool_calls"].push_back(
        {{"id", call.id}, {"type", "function"}, {"function", {{"name", call.name}, {"arguments", call.arguments}}}});
  }
  return result;
}

// Whether the template shows a message of this role after those `before`.
bool shows_message(const ChatTemplate& chat_template, Messages before, const char* role, bool as_parts) {
  constexpr const char* kQuestion = "Is this shown?";
  Json chat = Json::array();
  for (const Message& message : before) chat.push_back(template_message(message, as_parts));
  chat.push_back(template_message({role, {kQuestion}}, as_parts));
  try {
    return chat_template.render(chat, nullptr, true, nullptr).find(kQuestion) != std::string::npos;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kTooLong) throw;  // a template that never ends is not run again
    return false;
  }
}

// Only one of several results needs its tool's name.
Message as_user_message(const Message& result, bool is_first, const Message* next) {
  Message message{"user"};
  if (is_first) message.content.emplace_back(kBeforeResults);
  const bool has_more = next != nullptr && next->role == "tool";
  if ((!is_first || has_more) && !result.name.empty()) message.content.emplace_back("From " + result.name + ':');
  message.content.insert(message.content.end(), result.content.begin(), result.content.end());
  if (next == nullptr || next->role == "assistant") message.content.emplace_back(kAfterResults);
  return message;
}

}  // namespace

Renderer::Renderer() : dialect_(dialect_of(std::nullopt)) {}

Renderer::Renderer(std::string_view source, const Json& special_tokens)
    : source_(source),
      template_(std::in_place, source, special_tokens),
      reads_only_parts_(!shows_message(*template_, {}, "user", false) && shows_message(*template_, {}, "user", true)),
      dialect_(dialect_of(template_)) {}

std::string Renderer::render(Messages messages, const Json& tools, const Json& variables, bool continues) const {
  std::vector<Message> shown(messages.begin(), messages.end());
  if (!dialect_.shows_tools && !tools.is_null()) add_instructions(tools, shown);
  shown = with_tool_turns(std::move(shown));
  if (continues) shown.back().content = {shown.back().text().append(kEndOfText)};
  std::string text = apply_in_any_order(shown, dialect_.shows_tools ? tools : Json(), variables);
  if (!continues) return text;
  const std::size_t end = text.rfind(kEndOfText);
  if (end == std::string::npos)
    fail(ErrorKind::kUnsupported, "the chat template does not show the message to continue");
  return text.erase(end);
}

// Writes as text the calls and results that the template would not show.
std::vector<Message> Renderer::with_tool_turns(std::vector<Message> messages) const {
  name_results(messages);
  std::vector<Message> shown;
  bool follows_result = false;
  for (std::size_t i = 0; i < messages.size(); ++i) {
    Message& message = messages[i];
    if (!dialect_.shows_calls && !message.tool_calls.empty()) {
      message.content.emplace_back(write_calls(message.tool_calls, *dialect_.syntax));
      message.tool_calls.clear();
    }
    if (dialect_.needs_result_tags && message.role == "tool") {
      message.content.emplace(message.content.begin(), std::string(kResultStart));
      message.content.emplace_back(std::string(kResultEnd));
    }
    const bool is_result = !dialect_.shows_tools && message.role == "tool";
    if (is_result)
      message = as_user_message(message, !follows_result, i + 1 < messages.size() ? &messages[i + 1] : nullptr);
    // Some templates insist that the user and the assistant take turns.
    if (follows_result && message.role == "user") {
      shown.back().content.insert(shown.back().content.end(), message.content.begin(), message.content.end());
    } else {
      shown.push_back(std::move(message));
    }
    follows_result = is_result;
  }
  return shown;
}

std::string Renderer::apply_in_any_order(Messages messages, const Json& tools, const Json& variables) const {
  try {
    // Some templates silently skip a system message that comes later, or that no other message follows.
    const Message earlier[] = {{"user", {"Hi"}}, {"assistant", {"Hello"}}};
    const bool is_alone = messages.size() == 1 && messages[0].role == "system";
    const bool loses_one = template_ && (is_alone || has_later_system_message(messages)) &&
                           !shows_message(*template_, Messages(earlier, is_alone ? 0 : 2), "system", reads_only_parts_);
    return loses_one ? apply_template(alternating(messages, true), tools, variables)
                     : apply_template(messages, tools, variables);
  } catch (const Error& refusal) {
    if (refusal.kind() != ErrorKind::kInvalidArgument) throw;
    for (const bool keeps_system : {true, false}) {
      try {
        return apply_template(alternating(messages, keeps_system), tools, variables);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kInvalidArgument) throw;
      }
    }
    throw;  // the first refusal is about the chat as it was sent
  }
}

std::string Renderer::apply_template(Messages messages, const Json& tools, const Json& variables) const {
  if (template_) {
    Json list = Json::array();
    for (const Message& message : messages) list.push_back(template_message(message, reads_only_parts_));
    return template_->render(list, tools, true, variables);
  }
  std::string text;
  for (const Message& message : messages) {
    if (!text.empty()) text += '\n';
    for (const Json& part : template_parts(message.content)) text += part.value("text", std::string(kImageToken));
  }
  return text;
}

}  // namespace nopal::chat
