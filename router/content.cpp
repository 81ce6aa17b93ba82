#include "router/content.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/base64.h"
#include "support/json.h"
#include "support/utf8.h"

namespace nopal::router {
namespace {

// Whatever is not known to be less is treated as a document.
Kind kind_of(const Json& part) {
  const Json type = part.is_object() ? part.value("type", Json()) : Json();
  if (type == "text") return kText;
  if (type == "image_url") return kImages;
  return type == "input_audio" ? kAudio : kDocuments;
}

void gather(const Json& value, std::string& text) {
  if (value.is_string()) text += value.get_ref<const std::string&>() + "\n";
  if (value.is_number()) text += dump_json(value) + "\n";
  if (!value.is_structured()) return;
  for (const auto& item : value.items()) {
    if (value.is_object()) text += item.key() + ": ";
    gather(item.value(), text);
  }
}

// Markup and PDF can spell words in ways that a pattern does not see, and UTF-16 shows up as control characters.
bool is_plain_text(const DataUrl& file) {
  static const Regex plain_type(R"(^(text/(?!html|xml|rtf).*|application/json|)$)", Regex::kCaselessMultiline);
  static const Regex other_format(R"([\x00-\x08\x0E-\x1F]|%PDF-\d|\A\W*(\\rtf|<(!doctype|html|\?xml)))",
                                  Regex::kCaselessMultiline);
  return plain_type.search(file.media_type) == true && !text::find_invalid_utf8(file.bytes) &&
         other_format.search(file.bytes) == false;
}

void survey_media(const Json& part, Kind kind, Content& content) {
  const auto string_at = [&](const char* pointer) {
    const Json::json_pointer place(pointer);
    return part.contains(place) && part[place].is_string() ? std::string_view(part[place].get_ref<const std::string&>())
                                                           : "";
  };
  content.has_media = content.has_media || kind != kImages;
  for (const char* pointer : {"/image_url/url", "/file/filename", "/file/file_id"}) {
    if (!string_at(pointer).starts_with("data:")) content.other_text.append(string_at(pointer)) += '\n';
  }
  const std::string_view file_data = kind == kDocuments ? string_at("/file/file_data") : "";
  const std::optional<DataUrl> file = file_data.empty() ? std::nullopt : read_base64_data(file_data);
  if (file && is_plain_text(*file)) {
    content.other_text += file->bytes + "\n";
    return;
  }
  content.unsearchable.set(kind);
  if (file && file->media_type.starts_with("image/")) {
    content.kinds.set(kImages);
    content.unsearchable.set(kImages);
  }
  if (kind == kDocuments && !file) gather(part, content.other_text);
}

// Returns its text, joined as the model reads it.
std::string survey_content(const Json& value, Content& content) {
  if (value.is_string()) return value.get<std::string>();
  std::vector<std::string> texts;
  for (const Json& part : value) {
    const Kind kind = kind_of(part);
    content.kinds.set(kind);
    if (kind != kText) survey_media(part, kind, content);
    if (kind == kText && part.value("text", Json()).is_string()) texts.push_back(part["text"].get<std::string>());
  }
  // A word, a number or a phrase may be split over parts.
  if (texts.size() > 1) content.other_text += fmt::format("{}\n{}\n", fmt::join(texts, ""), fmt::join(texts, " "));
  return fmt::to_string(fmt::join(texts, "\n"));
}

void survey_message(const Json& message, Content& content) {
  for (const auto& item : message.items()) {
    if (item.key() == "content") {
      const std::string text = survey_content(item.value(), content);
      content.text += text + "\n";
      if (message.value("role", Json()) == "user") content.question = text;
    } else if (item.key() != "role") {
      gather(item.value(), content.text);
    }
  }
}

}  // namespace

Content survey(const Json& body) {
  Content content{Kinds().set(kText)};
  for (const auto& item : body.items()) {
    if (item.key() == "messages") {
      for (const Json& message : item.value()) survey_message(message, content);
    } else if (item.value().is_structured()) {
      gather(item.value(), content.text);
    }
  }
  return content;
}

}  // namespace nopal::router
