#include "tools/server/api/messages.h"

#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr std::size_t kMostMessages = 10'000, kMostParts = 20'000, kMostMedia = 64;

struct Tally {
  std::size_t text_bytes = 0;
  std::size_t parts = 0;
  std::size_t media = 0;
};

Json read_image(const Json& link) {
  if (link.is_string()) return read_image({{"url", link}});
  const JsonFields fields = fields_of(link, "image_url");
  if (!fields.string("url").starts_with("data:")) {
    refuse(kInvalid, "an image must be a data: URL; the server reads no file or address");
  }
  return picked(fields, {"url", "detail"});
}

Json read_part(const JsonFields& part, Tally& tally) {
  if (++tally.parts > kMostParts) refuse(kTooLarge, "the messages of a request may have {} parts", kMostParts);
  const std::string type = part.string("type");
  if (type == "text" || type == "refusal") {
    const std::string text = part.string(type);
    tally.text_bytes += text.size();
    return {{"type", "text"}, {"text", text}};
  }
  if (++tally.media > kMostMedia) refuse(kTooLarge, "a request may have {} images and recordings", kMostMedia);
  if (type == "image_url") return {{"type", type}, {type, read_image(part.at(type))}};
  if (type == "input_audio") {
    const JsonFields audio = fields_of(part.at(type), type);
    return {{"type", type}, {type, {{"data", audio.string("data")}, {"format", audio.string("format")}}}};
  }
  part.reject("type", "text, image_url or input_audio");
}

Json read_message(const JsonFields& given, const std::string& what, Tally& tally) {
  const std::string role = given.string("role");
  constexpr std::string_view kRoles[] = {"system", "developer", "user", "assistant", "tool"};
  if (std::ranges::count(kRoles, role) == 0) given.reject("role", "system, developer, user, assistant or tool");
  Json message = picked(given, {"role", "name", "tool_call_id", "tool_calls"});
  if (role == "developer") message["role"] = "system";  // the only one that templates know
  tally.text_bytes += dump_json(message).size();

  const Json* content = given.find("content");
  if (content != nullptr && content->is_array()) {
    Json& parts = message["content"] = Json::array();
    for (const Json& part : *content) parts.push_back(read_part(fields_of(part, "a part of " + what), tally));
  } else {
    const std::string text = role == "assistant" ? given.string("content", "") : given.string("content");
    tally.text_bytes += text.size();
    message["content"] = text;
  }
  return message;
}

}  // namespace

Json read_safe_messages(const JsonFields& body, std::size_t other_bytes) {
  const Json& given = body.at("messages");
  if (!given.is_array() || given.empty()) body.reject("messages", "a list of one or more messages");
  if (given.size() > kMostMessages) refuse(kTooLarge, "a request may have {} messages", kMostMessages);
  Json messages = Json::array();
  Tally tally{other_bytes};
  for (const Json& message : given) {
    const std::string what = fmt::format("messages[{}]", messages.size());
    messages.push_back(read_message(fields_of(message, what), what, tally));
  }
  check_text_size(tally.text_bytes);
  return messages;
}

}  // namespace nopal::server
