#include "router/content.h"

#include <algorithm>
#include <cmath>

#include "support/json.h"

namespace nopal::router {
namespace {

// Whatever is not known to be less is treated as a document.
Kind kind_of(const Json& part) {
  const Json type = part.is_object() ? part.value("type", Json()) : Json();
  if (type == "text") return kText;
  if (type == "image_url" || type == "image") return kImages;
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

// Returns its text, joined as the model reads it.
std::string survey_content(const Json& value, Content& content) {
  if (value.is_string()) return value.get<std::string>();
  if (!value.is_array()) {
    gather(value, content.text);
    return {};
  }
  std::string text;
  for (const Json& part : value) {
    const Kind kind = kind_of(part);
    content.kinds.set(kind);
    content.has_media = content.has_media || (kind != kText && kind != kImages);
    if (kind == kText && part.value("text", Json()).is_string()) text += part["text"].get<std::string>();
    if (kind == kDocuments) gather(part, content.text);
  }
  return text;
}

void survey_message(const Json& message, Content& content) {
  if (!message.is_object()) return;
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

Content survey(const Json& request) {
  Content content{Kinds().set(kText)};
  for (const auto& item : request.items()) {
    const std::string& key = item.key();
    if (key == "messages") {
      for (const Json& message : item.value()) survey_message(message, content);
    } else if (key == "prompt" || key == "tools" || key == "schema" || key == "stop") {
      gather(item.value(), content.text);
      if (key == "prompt" && item.value().is_string()) content.question = item.value().get<std::string>();
    }
  }
  return content;
}

double complexity(std::string_view question) {
  constexpr double kBytesPerPoint = 1000, kPointsPerSign = 0.5;
  static const Pattern signs[] = {
      Pattern(R"(```|[;{}]\h*$|^\h*(def|class|import|#include)\b)"),
      Pattern(R"(\d\h*[+*/^=×÷]\h*\d|(\b\d++\D{1,200}+){2}\d)"),
      Pattern(R"(\b(prove|derive|calculate|solve|analy[sz]e|compare|debug|implement|optimi[sz]e|step.by.step)\b)"),
      Pattern(R"(\?[^?]{1,200}+\?|^\h*2[.)]\h)"),  // several questions
  };
  const auto count = std::ranges::count_if(signs, [&](const Pattern& sign) { return sign.occurs_in(question, false); });
  return 1 -
         std::exp(-static_cast<double>(question.size()) / kBytesPerPoint - kPointsPerSign * static_cast<double>(count));
}

}  // namespace nopal::router
