#include "tools/cli/speech/question.h"

#include <algorithm>

#include "support/base64.h"
#include "support/plain_wav.h"
#include "tools/common/invocation.h"
#include "tools/common/signals.h"

namespace nopal::cli {
namespace {

std::size_t most_samples_heard(Invocation& invocation) {
  // Each of these needs words, or may pass the question on.
  const auto is_given = [&](const char* flag) { return invocation.has(flag); };
  if (std::ranges::any_of(std::array{"speech_model", "raw", "rag", "route"}, is_given)) return 0;
  return Json::parse(invocation.model().inspect()).value("audio_seconds", std::size_t{0}) * NOPAL_SAMPLE_RATE;
}

std::string transcribe_question(Invocation& invocation, const Audio& audio) {
  const Model model(invocation.runtime(), invocation.arguments.value("speech_model", "openai/whisper-base"));
  std::string question = Json::parse(model.transcribe(audio))["text"];
  invocation.console.end_progress();
  stop_if_interrupted();
  if (question.empty())
    fail(ErrorKind::kBadFile, "there is no speech in {}, so no question to answer", invocation.text("audio"));
  return question;
}

}  // namespace

Json read_spoken_question(Invocation& invocation) {
  const std::string file = invocation.text("audio");
  const Audio audio(invocation.runtime(),
                    dump_json(file == "-" ? Json{{"standard_input", true}} : Json{{"file", file}}));
  const std::size_t most = most_samples_heard(invocation);
  if (most == 0) return transcribe_question(invocation, audio);

  std::vector<float> samples;
  for (std::vector<float> more; audio.read(more); stop_if_interrupted())
    samples.insert(samples.end(), more.begin(), more.end());
  if (samples.size() <= most)
    return {{"type", "input_audio"}, {"input_audio", {{"data", to_base64(to_plain_wav(samples))}, {"format", "wav"}}}};
  invocation.console.note(fmt::format("nopal: the model hears at most {} seconds, so {} is transcribed first",
                                      most / NOPAL_SAMPLE_RATE, file));
  return transcribe_question(invocation, Audio(invocation.runtime(), samples.data(), samples.size()));
}

}  // namespace nopal::cli
