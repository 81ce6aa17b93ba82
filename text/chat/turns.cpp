#include "text/chat/turns.h"

#include <algorithm>
#include <iterator>

namespace nopal::chat {

void name_results(std::vector<Message>& messages) {
  std::vector<const ToolCall*> unanswered;
  for (Message& message : messages) {
    if (!message.tool_calls.empty()) unanswered.clear();
    for (const ToolCall& call : message.tool_calls) unanswered.push_back(&call);
    if (message.role != "tool" || unanswered.empty()) continue;
    auto call = std::ranges::find(unanswered, message.tool_call_id, &ToolCall::id);
    if (call == unanswered.end()) call = unanswered.begin();
    if (message.name.empty()) message.name = (*call)->name;
    unanswered.erase(call);
  }
}

bool has_later_system_message(Messages messages) {
  return !messages.empty() && std::ranges::count(messages.subspan(1), "system", &Message::role) > 0;
}

std::vector<Message> alternating(Messages messages, bool keeps_system) {
  std::vector<Message> turns;
  const auto is_at_start = [&] { return turns.empty() || turns.back().role == "system"; };
  for (Message message : messages) {
    if (message.role == "system" && !(keeps_system && is_at_start())) message.role = "user";
    if (is_at_start() && message.role != "system" && message.role != "user") turns.push_back({"user"});
    const bool continues_turn = !turns.empty() && turns.back().role == message.role && message.role != "tool" &&
                                turns.back().tool_calls.empty();
    if (continues_turn) {
      std::vector<Part>& joined = turns.back().content;
      std::ranges::move(message.content, std::back_inserter(joined));
      message.content = std::move(joined);
      turns.pop_back();
    }
    turns.push_back(std::move(message));
  }
  if (is_at_start()) turns.push_back({"user"});
  return turns;
}

}  // namespace nopal::chat
