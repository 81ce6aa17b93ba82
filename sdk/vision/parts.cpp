#include "sdk/vision/parts.h"

#include <map>

#include "support/base64.h"
#include "support/json.h"

namespace nopal::sdk {
namespace {

constexpr std::string_view kDataScheme = "data:", kBase64Flag = ";base64,";

vision::Detail read_detail(const JsonFields& fields) {
  const std::string detail = fields.string("detail", "auto");
  if (detail != "auto" && detail != "high" && detail != "low") fields.reject("detail", "auto, high or low");
  return detail == "low" ? vision::Detail::kLow : vision::Detail::kHigh;
}

// The media type that it claims is not trusted, or needed.
std::string read_data_url(std::string_view url, const std::string& name) {
  if (!url.starts_with(kDataScheme)) {
    fail(ErrorKind::kUnsupported, "the URL of {} is not a data URL, and Nopal fetches none; send the image's bytes",
         name);
  }
  const std::size_t start = url.find(',') + 1;
  std::optional<std::string> bytes;
  if (url.substr(0, start).ends_with(kBase64Flag)) bytes = from_base64(url.substr(start));
  if (!bytes) fail(ErrorKind::kInvalidArgument, "the URL of {} must be data:image/TYPE;base64, and then base64", name);
  return std::move(*bytes);
}

// Calls `visit` with each content that is a list, and its message's index. What is malformed is for others to refuse.
template <class Visit>
void for_each_list(Json& request, Visit visit) {
  if (!request.contains("messages") || !request["messages"].is_array()) return;
  for (std::size_t i = 0; i < request["messages"].size(); ++i) {
    Json& message = request["messages"][i];
    if (message.contains("content") && message["content"].is_array()) visit(message["content"], i);
  }
}

}  // namespace

vision::Picture read_picture(const Json& part, std::size_t number) {
  const std::string name = fmt::format("image {}", number);
  const JsonFields fields(part, name, ErrorKind::kInvalidArgument);
  if (fields.string("type") == "image") return {vision::read_image(fields.string("path")), read_detail(fields)};
  const Json& link = fields.at("image_url");
  if (link.is_string()) return {{name, read_data_url(link.get_ref<const std::string&>(), name)}, read_detail(fields)};
  const JsonFields inner(link, "the image_url of " + name, ErrorKind::kInvalidArgument);
  return {{name, read_data_url(inner.string("url"), name)}, read_detail(inner)};
}

Json with_data_urls(Json request) {
  std::size_t number = 0;
  for_each_list(request, [&](Json& parts, std::size_t /*message*/) {
    for (Json& part : parts) {
      if (!language::is_image_part(part)) continue;
      ++number;
      if (part["type"] != "image") continue;
      const std::string bytes = read_picture(part, number).file.bytes;
      Json link = {
          {"url", fmt::format("{}{}{}{}", kDataScheme, vision::media_type(bytes), kBase64Flag, to_base64(bytes))}};
      if (part.contains("detail")) link["detail"] = part["detail"];
      part = {{"type", "image_url"}, {"image_url", std::move(link)}};
    }
  });
  return request;
}

void around_images(Json& request, const std::function<void()>& rewrite) {
  std::map<std::size_t, Json> images;
  for_each_list(request, [&](Json& parts, std::size_t message) {
    Json others = Json::array();
    for (Json& part : parts) (language::is_image_part(part) ? images[message] : others).push_back(std::move(part));
    parts = std::move(others);
  });
  rewrite();
  for (auto& [message, parts] : images) {
    Json& content = request["messages"][message]["content"];
    if (content.is_string()) content = Json::array({{{"type", "text"}, {"text", content}}});
    content.insert(content.begin(), parts.begin(), parts.end());
  }
}

}  // namespace nopal::sdk
