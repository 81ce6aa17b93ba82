#include "sdk/speech/common.h"

#include <algorithm>

namespace nopal::sdk {

speech::Options read_speech_options(const Request& request) {
  const std::string language = request->string("language", "");
  return {.language = language == "auto" ? "" : language,
          .translate = request->boolean("translate", false),
          .vocabulary = request->string("vocabulary", ""),
          .word_times = request->boolean("word_timestamps", false)};
}

Json language_of(const speech::Recognizer& recognizer) {
  const std::string language = recognizer.language();
  return language.empty() ? Json() : Json(language);
}

std::string without_leading_space(const std::string& text) {
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

}  // namespace nopal::sdk
