#include "router/cloud/chat.h"

#include <algorithm>
#include <map>

#include "router/cloud/event_stream.h"
#include "router/cloud/quirks.h"
#include "router/cloud/refusal.h"
#include "support/json.h"

namespace nopal::router {
namespace {

constexpr const char* kReply = "the cloud's reply";

JsonFields fields_of(const Json& object) { return {object, kReply, ErrorKind::kNetwork}; }

const Json& list_at(const JsonFields& fields, const char* key) {
  static const Json none = Json::array();
  const Json* list = fields.find(key);
  if (list != nullptr && !list->is_array()) throw CloudError(fmt::format("\"{}\" in {} is not a list", key, kReply));
  return list != nullptr ? *list : none;
}

void require_no_error(const JsonFields& fields) {
  if (const Json* error = fields.find("error")) throw CloudError("the cloud failed: " + error_message(*error), true);
}

bool is_json_object(const std::string& text) {
  try {
    return parse_json(text, kReply).is_object();
  } catch (const Error&) {
    return false;
  }
}

// A malformed event fails the answer: skipping it could lose a word unseen.
class ChatReader : public ReplyReader {
 public:
  ChatReader(const ChatListener& listener, ChatAnswer& answer) : listener_(listener), answer_(answer) {}

  bool start() override {
    if (!listener_.start()) return false;
    answer_ = {};
    state_ = {};
    return true;
  }

  void read(std::string_view bytes) override {
    // Some servers answer in one piece, though they were asked to stream.
    const std::size_t first = bytes.find_first_not_of(" \t\r\n");
    if (!state_.is_stream && first != std::string_view::npos) state_.is_stream = bytes[first] != '{';
    if (state_.is_stream.value_or(true)) {
      state_.events.read(bytes, [this](std::string_view data) { read_event(data); });
    } else {
      state_.whole_body += bytes;
    }
  }

  // For a model that was given room to reason. Each piece is at least a token.
  void cut_after(std::int64_t pieces) { max_pieces_ = pieces; }

  bool is_complete() const override { return state_.saw_end; }

  void finish() override {
    if (!state_.whole_body.empty()) {
      read_event(state_.whole_body);
      state_.saw_end = true;
    }
    if (!state_.saw_end && state_.finish_reason.empty()) {
      throw CloudError(state_.saw_choice ? "the cloud's stream was cut short" : "the cloud's reply holds no answer",
                       true);
    }
    if (!state_.saw_choice) throw CloudError("the cloud's reply holds no answer");
    if (state_.finish_reason == "content_filter") throw CloudError("the cloud's content filter withheld the answer");

    const auto ended_with = [&](auto... reasons) { return ((state_.finish_reason == reasons) || ...); };
    const bool was_cut = ended_with("length", "max_tokens", "model_length", "MAX_TOKENS");
    // Providers have many words for a failure, so only those that are known to mean success count as one.
    if (!was_cut && !ended_with("", "stop", "STOP", "eos", "eos_token", "end_turn", "stop_sequence", "tool_calls",
                                "tool_use", "function_call")) {
      throw CloudError(
          fmt::format("the cloud did not finish its answer: finish_reason is \"{:.40}\"", state_.finish_reason),
          ended_with("error"));
    }
    if (ended_with("tool_calls", "tool_use", "function_call") && state_.calls.empty()) {
      throw CloudError("the cloud's reply announces a tool call, but holds none");
    }

    // Some providers close the JSON of a cut call, so the last call is dropped even if it parses.
    answer_.has_cut_call = was_cut && !state_.calls.empty();
    if (answer_.has_cut_call) state_.calls.erase(std::prev(state_.calls.end()));
    for (auto& [index, call] : state_.calls) {
      if (call.arguments.empty() && !was_cut) call.arguments = "{}";
      if (!call.name.empty() && is_json_object(call.arguments)) {
        answer_.calls.push_back(std::move(call));
      } else if (!was_cut) {
        throw CloudError("the cloud's reply holds a malformed tool call");
      }
    }
    // Some providers end a call with "stop".
    answer_.finish_reason = was_cut ? "length" : answer_.calls.empty() ? "stop" : "tool_calls";
  }

 private:
  struct State {
    std::optional<bool> is_stream;
    EventStream events;
    std::string whole_body;
    std::multimap<std::int64_t, FunctionCall> calls;
    std::int64_t text_pieces = 0;
    std::string finish_reason;
    bool saw_choice = false;
    bool saw_end = false;
  };

  void read_event(std::string_view data) {
    state_.saw_end = state_.saw_end || data == "[DONE]";
    if (state_.saw_end) return;
    Json event;
    try {
      event = parse_json(data, kReply);
    } catch (const Error&) {
      throw CloudError("the cloud's reply holds a malformed event, which is not JSON");
    }
    const JsonFields fields = fields_of(event);
    require_no_error(fields);
    if (const Json& choices = list_at(fields, "choices"); !choices.empty()) read_choice(fields_of(choices[0]));
    if (const Json* usage = fields.find("usage")) {
      answer_.prompt_tokens = fields_of(*usage).integer("prompt_tokens", 0, INT32_MAX, answer_.prompt_tokens);
      answer_.answer_tokens = fields_of(*usage).integer("completion_tokens", 0, INT32_MAX, answer_.answer_tokens);
      if (const Json* details = fields_of(*usage).find("completion_tokens_details")) {
        answer_.has_reasoned = details->is_object() && details->value("reasoning_tokens", Json(0)) > 0;
      }
    }
  }

  void read_choice(const JsonFields& choice) {
    require_no_error(choice);
    state_.saw_choice = true;
    if (std::string reason = choice.string("finish_reason", ""); !reason.empty())
      state_.finish_reason = std::move(reason);
    const Json* found = choice.find("delta") != nullptr ? choice.find("delta") : choice.find("message");
    if (found == nullptr) return;
    const JsonFields delta = fields_of(*found);
    const std::string text = delta.string("content", "") + delta.string("refusal", "");
    if (!text.empty() && state_.text_pieces++ == max_pieces_) {
      state_.finish_reason = "length";
      state_.saw_end = true;
      return;
    }
    const Json& calls = list_at(delta, "tool_calls");
    for (const Json& call : calls) read_call(fields_of(call));
    if (!text.empty() || !calls.empty()) ++answer_.answer_tokens;
    answer_.text += text;
    if (!text.empty()) listener_.on_text(text);
  }

  void read_call(const JsonFields& piece) {
    const Json none = Json::object();
    const JsonFields function = fields_of(piece.find("function") != nullptr ? piece.at("function") : none);
    const std::string id = piece.string("id", ""), name = function.string("name", "");
    // Gemini leaves out the index. There, a name starts a new call.
    const std::int64_t last = state_.calls.empty() ? -1 : state_.calls.rbegin()->first;
    const std::int64_t index = piece.integer("index", 0, INT32_MAX, name.empty() ? last : last + 1);
    // It also gives parallel calls the same index, and tells them apart only by their ids.
    const auto [first, end] = state_.calls.equal_range(index);
    auto place = std::find_if(first, end, [&](const auto& entry) { return !id.empty() && entry.second.id == id; });
    if (place == end) {
      const bool is_new = first == end || (!id.empty() && !name.empty() && !std::prev(end)->second.id.empty());
      place = is_new ? state_.calls.emplace(index, FunctionCall()) : std::prev(end);
    }
    FunctionCall& call = place->second;
    if (!id.empty()) call.id = id;
    if (!name.empty()) call.name = name;
    if (const Json* arguments = function.find("arguments")) {
      call.arguments += arguments->is_string() ? arguments->get<std::string>() : dump_json(*arguments);
    }
    if (const Json* extra = piece.find("extra_content")) call.extra_content = dump_json(*extra);
  }

  const ChatListener& listener_;
  ChatAnswer& answer_;
  std::int64_t max_pieces_ = INT64_MAX;
  State state_;
};

}  // namespace

void chat(CloudClient& client, Json body, const ChatListener& listener, ChatAnswer& answer) {
  if (!client.endpoint().model.empty()) body["model"] = client.endpoint().model;
  body["stream"] = true;
  body["stream_options"] = {{"include_usage", true}};
  ChatReader reader(listener, answer);
  for (Quirks quirks(client.quirks, client.endpoint().reasoning_tokens);;) {
    std::vector<std::string> dropped;
    const Json sent = quirks.adapt(body, dropped);
    if (quirks.reasons() && body.contains("max_tokens")) reader.cut_after(body["max_tokens"]);
    try {
      client.post("/chat/completions", "application/json", dump_json(sent), reader, listener.cancelled);
    } catch (const CloudError& error) {
      if (!answer.text.empty() || !quirks.learn_from_refusal(error.what(), sent)) throw;
      continue;
    }
    answer.dropped = std::move(dropped);
    const bool is_empty = answer.text.empty() && answer.calls.empty() && !answer.has_cut_call;
    const bool lacked_room = answer.finish_reason == "length" && (answer.has_reasoned || is_empty);
    if (!lacked_room || !body.contains("max_tokens") || !quirks.learn_that_it_reasons() || !listener.start()) return;
  }
}

}  // namespace nopal::router
