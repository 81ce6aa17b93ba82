#include "sdk/c/messages.h"

#include <algorithm>
#include <cctype>

#include "sdk/c/pcm.h"
#include "sdk/c/pixels.h"
#include "support/base64.h"
#include "support/plain_wav.h"

namespace nopal::sdk {
namespace {

JsonFields fields_in(const Json& object, std::string what) {
  return {object, std::move(what), ErrorKind::kInvalidArgument};
}

// Some templates put a role between "<|" and "|>".
bool is_word(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '-'; });
}

std::string read_detail(const JsonFields& fields) {
  std::string detail = fields.string("detail", "");
  if (!detail.empty() && detail != "auto" && detail != "high" && detail != "low")
    fields.reject("detail", "auto, high or low");
  return detail;
}

engine::ImageSource read_image(const Json& part, const std::string& name) {
  const JsonFields fields = fields_in(part, name);
  if (fields.find("pixels") != nullptr)
    return {.detail = read_detail(fields), .pixels = read_pixels(fields, name).bytes};
  // A chat template needs no path, and transformers' messages have none.
  if (fields.string("type") == "image") return {.path = fields.string("path", ""), .detail = read_detail(fields)};
  if (fields.at("image_url").is_string()) return {.url = fields.string("image_url"), .detail = read_detail(fields)};
  const JsonFields link = fields_in(fields.at("image_url"), "the image_url of " + name);
  return {.url = link.string("url"), .detail = read_detail(link)};
}

// PCM becomes a file that both the cloud and a build without decoders read.
Json with_pcm_as_wav(Json part, const std::string& what) {
  const auto recording = part.find("input_audio");
  if (recording == part.end() || !recording->contains("pcm")) return part;
  const std::string file = to_plain_wav(read_pcm_samples(*recording, "a recording of " + what));
  *recording = {{"data", to_base64(file)}, {"format", "wav"}};
  return part;
}

chat::Part read_part(const Json& part, const std::string& what, std::vector<engine::ImageSource>& images) {
  const JsonFields fields = fields_in(part, "a part of " + what);
  const std::string type = fields.string("type");
  if (type == "text" || type == "refusal") return fields.string(type);
  if (type != "image" && type != "image_url")
    return chat::Attachment{type, std::make_shared<const Json>(with_pcm_as_wav(part, what))};
  images.push_back(read_image(part, fmt::format("image {}", images.size() + 1)));
  return chat::ImagePart{images.size() - 1};
}

// A history may hold a call that was cut short or malformed, which the app then answered with an error. Templates need
// an object, so such a text is wrapped in one.
Json parse_arguments(const std::string& text) {
  try {
    Json arguments = parse_json(text.empty() ? "{}" : text, "the arguments");
    if (arguments.is_object()) return arguments;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the text is kept below
  }
  return {{"invalid_json", text}};
}

// Also takes the `function_calls` of a result as they are.
chat::ToolCall read_call(const Json& call, const std::string& what) {
  const JsonFields outer = fields_in(call, what);
  const JsonFields function = fields_in(call.contains("function") ? outer.at("function") : call, what);
  Json arguments = function.find("arguments") != nullptr ? function.at("arguments") : Json::object();
  if (arguments.is_string()) arguments = parse_arguments(arguments.get<std::string>());
  if (!arguments.is_object()) function.reject("arguments", "an object");
  return {function.string("name"), std::move(arguments), outer.string("id", ""), call.value("extra_content", Json())};
}

chat::Message read_message(const Json& given, const std::string& what, std::vector<engine::ImageSource>& images) {
  const JsonFields fields = fields_in(given, what);
  chat::Message message{.role = fields.string("role"),
                        .tool_call_id = fields.string("tool_call_id", ""),
                        .name = fields.string("name", "")};
  if (!is_word(message.role)) fields.reject("role", "such as user, assistant, system or tool");
  if (message.role == "developer") message.role = "system";  // templates know only the older name

  if (const Json* calls = fields.find("tool_calls")) {
    if (!calls->is_array()) fields.reject("tool_calls", "a list");
    for (const Json& call : *calls) {
      message.tool_calls.push_back(read_call(call, fmt::format("call {} of {}", message.tool_calls.size() + 1, what)));
    }
  }
  if (const Json* content = fields.find("content"); content != nullptr && content->is_array()) {
    for (const Json& part : *content) message.content.push_back(read_part(part, what, images));
  } else if (content != nullptr || message.role != "assistant") {
    message.content.emplace_back(fields.string("content"));
  }

  constexpr std::string_view kTyped[] = {"role", "content", "name", "tool_calls", "tool_call_id"};
  for (const auto& item : given.items()) {
    if (std::ranges::count(kTyped, item.key()) == 0) message.template_fields[item.key()] = item.value();
  }
  return message;
}

}  // namespace

void read_messages(const Json& messages, engine::ChatRequest& request) {
  if (!messages.is_array() || messages.empty()) {
    fail(ErrorKind::kInvalidArgument, R"(the messages must be a list such as [{{"role": "user", "content": "Hi"}}])");
  }
  for (const Json& message : messages) {
    request.messages.push_back(
        read_message(message, fmt::format("message {}", request.messages.size() + 1), request.images));
  }
}

}  // namespace nopal::sdk
