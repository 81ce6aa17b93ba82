// A chat that keeps its messages, and runs the tools that the model calls. It needs C++17.
#ifndef NOPAL_CONVERSATION_HPP
#define NOPAL_CONVERSATION_HPP

#include <map>
#include <nopal/nopal.hpp>

namespace nopal {

class Conversation {
 public:
  // Takes a call's arguments as a JSON object, and returns what the model is to read.
  using Function = std::function<std::string(const std::string& arguments)>;

  // `options` are any keys of a completion but `messages` and `tools`. A `tool_choice` holds for the first turn of
  // each answer. After `max_turns` turns of calls, the model must answer in words.
  explicit Conversation(Session session, const std::string& options = "{}", int max_turns = 5)
      : session_(std::move(session)), options_(detail::members_of(options)), max_turns_(max_turns) {
    const std::vector<std::string> whole = detail::parts_of('[' + options + ']');
    if (whole.size() != 1 || whole[0][0] != '{' || detail::parts_of(options).size() != 2 * options_.size()) {
      throw Exception(NOPAL_INVALID_ARGUMENT, "a conversation's options must be a JSON object");
    }
  }

  // `parameters` is the JSON Schema of the arguments.
  void add_tool(const std::string& name, const std::string& description, const std::string& parameters,
                Function function) {
    detail::append_item(tools_, R"({"name": )" + quote(name) + R"(, "description": )" + quote(description) +
                                    R"(, "parameters": )" + parameters + '}');
    functions_[quote(name)] = std::move(function);
  }

  // For a system prompt, or earlier turns.
  void add_message(std::string_view role, std::string_view text) {
    detail::append_item(messages_, message(role, text));
  }
  // The whole chat, as a JSON list.
  std::string messages() const { return '[' + messages_ + ']'; }

  // Returns the result of the last completion, and gives its text to `on_text`. If anything throws, the chat stays as
  // it was.
  std::string ask(std::string_view question, const OnText& on_text = {}) {
    std::string messages = messages_;
    detail::append_item(messages, message("user", question));
    for (int turn = 0;; ++turn) {
      std::string result = session_.complete(request(messages, turn), on_text);
      const auto keys = detail::members_of(result);
      const std::string& calls = keys.at(R"("function_calls")");
      messages += R"(, {"role": "assistant", "content": )" + keys.at(R"("response")");
      if (detail::parts_of(calls).empty()) {
        messages_ = messages + '}';
        return result;
      }
      messages += R"(, "tool_calls": )" + calls + '}';
      for (const std::string& text : detail::parts_of(calls)) {
        const auto call = detail::members_of(text);
        messages += ", " + message("tool", functions_.at(call.at(R"("name")"))(call.at(R"("arguments")")));
      }
    }
  }

 private:
  static std::string message(std::string_view role, std::string_view text) {
    return R"({"role": )" + quote(role) + R"(, "content": )" + quote(text) + '}';
  }

  std::string request(const std::string& messages, int turn) const {
    std::map<std::string, std::string> keys = options_;
    keys[R"("messages")"] = '[' + messages + ']';
    keys[R"("tools")"] = '[' + tools_ + ']';
    if (turn > 0) keys.erase(R"("tool_choice")");
    if (turn >= max_turns_) keys[R"("tool_choice")"] = R"("none")";
    std::string members;
    for (const auto& [key, value] : keys) detail::append_item(members, std::string(key).append(": ").append(value));
    return '{' + members + '}';
  }

  Session session_;
  std::map<std::string, std::string> options_;
  int max_turns_;
  std::map<std::string, Function> functions_;  // by their names as JSON
  std::string tools_, messages_;               // the items of JSON lists
};

}  // namespace nopal

#endif
