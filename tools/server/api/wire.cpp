#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr Metric kAnswers{"nopal_answers_total", "Answers, by where they were made"};

Json parse_body(std::string_view body) {
  if (count_json_values(body) > kMaxJsonValues) refuse(kTooLarge, "the body may have {} values", kMaxJsonValues);
  return parse_json(body, "the body", ErrorKind::kInvalidArgument);
}

}  // namespace

JsonBody::JsonBody(const Request& request)
    : json_(parse_body(request.body)), fields_(fields_of(json_, "the request")) {}

JsonFields fields_of(const Json& object, std::string what) {
  return {object, std::move(what), ErrorKind::kInvalidArgument};
}

JsonFields object_in(const JsonFields& fields, const char* key) {
  static const Json empty = Json::object();
  const Json* object = fields.find(key);
  return fields_of(object != nullptr ? *object : empty, fmt::format("\"{}\"", key));
}

std::vector<JsonFields> objects_in(const JsonFields& fields, const char* key) {
  std::vector<JsonFields> objects;
  if (fields.find(key) == nullptr) return objects;
  if (!fields.at(key).is_array()) fields.reject(key, "a list");
  for (const Json& object : fields.at(key)) {
    objects.push_back(fields_of(object, fmt::format("{}[{}]", key, objects.size())));
  }
  return objects;
}

void refuse_any_of(const JsonFields& fields, std::initializer_list<const char*> keys, std::string_view advice) {
  for (const char* key : keys) {
    const Json* value = fields.find(key);
    if (value == nullptr || (value->is_string() ? fields.string(key).empty() : value->empty())) continue;
    refuse(kUnsupported, "\"{}\" is not supported; {}", key, advice);
  }
}

Json picked(const JsonFields& fields, std::initializer_list<const char*> keys) {
  Json object = Json::object();
  for (const char* key : keys) {
    if (const Json* value = fields.find(key)) object[key] = *value;
  }
  return object;
}

std::vector<std::string> read_texts(const JsonFields& fields, const char* key, std::size_t max_count) {
  if (has_token_ids(fields.at(key))) {
    refuse(kUnsupported, "\"{}\" must be text, since token ids differ from model to model", key);
  }
  std::vector<std::string> texts = fields.strings(key);
  if (texts.empty() || texts.size() > max_count) fields.reject(key, fmt::format("1 to {} texts", max_count));
  std::size_t bytes = 0;
  for (const std::string& text : texts) bytes += text.size();
  check_text_size(bytes);
  return texts;
}

bool has_token_ids(const Json& input) {
  return input.is_array() && !input.empty() && (input[0].is_number() || input[0].is_array());
}

void check_text_size(std::size_t bytes) {
  if (bytes > kMaxTextBytes) refuse(kTooLarge, "the text of a request may have {} bytes", kMaxTextBytes);
}

void send_json(Reply& reply, const Json& value, int status) {
  reply.send(status, "application/json", dump_json(value));
}

void mark_origin(const RequestContext& context, Json& result) {
  const char* place = result.value("cloud_handoff", false) ? "cloud" : "device";
  result["answered_by"] = place;
  context.service.metrics.count(kAnswers, fmt::format("answered_by=\"{}\"", place));
  if (value_of(context.reply.head().headers, "X-Nopal-Answered-By")) return;  // by an earlier choice
  context.reply.add_header("X-Nopal-Answered-By", place);
  if (const Json confidence = result.value("confidence", Json()); !confidence.is_null()) {
    context.reply.add_header("X-Nopal-Confidence", dump_json(confidence));
  }
}

}  // namespace nopal::server
