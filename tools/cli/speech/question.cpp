#include "tools/cli/speech/question.h"

#include <nopal/speech.h>

#include "tools/cli/invocation.h"
#include "tools/cli/signals.h"

namespace nopal::cli {

std::string transcribe_question(Invocation& invocation) {
  const std::string file = invocation.text("audio");
  const std::string name = invocation.arguments.value("speech_model", "openai/whisper-base");
  const Json source = file == "-" ? Json{{"standard_input", true}} : Json{{"file", file}};
  const auto audio = own(nopal_audio_free, nopal_audio_open, invocation.runtime(), dump_json(source).c_str());
  const auto model = own(nopal_model_free, nopal_model_open, invocation.runtime(), name.c_str(), nullptr);
  const Json transcript = result_of([&](nopal_result** result) {
    return nopal_transcribe(model.get(), audio.get(), nullptr, nullptr, nullptr, result);
  });
  invocation.console.end_progress();
  stop_if_interrupted();
  std::string question = transcript["text"];
  if (question.empty()) fail(ErrorKind::kBadFile, "there is no speech in {}, so no question to answer", file);
  return question;
}

}  // namespace nopal::cli
