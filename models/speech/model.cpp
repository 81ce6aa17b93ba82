#include "models/speech/model.h"

#include "models/speech/parakeet/parakeet.h"
#include "models/speech/whisper/whisper.h"
#include "support/json.h"

namespace nopal::speech {

Model::Model(const host::Runtime& runtime, const cact::Reader& reader) {
  const cact::Component component(reader, kComponent);
  const std::string family = JsonFields(reader.metadata(), reader.name()).string("family");
  try {
    if (parakeet::is_parakeet(family)) family_ = std::make_unique<parakeet::Parakeet>(runtime, component);
    if (family == "whisper") family_ = std::make_unique<whisper::Whisper>(runtime, component);
  } catch (const kit::ShapeError& error) {
    cact::fail_misfit(error);
  }
  if (!family_) fail(ErrorKind::kUnsupported, "{} is of the unknown family \"{:.80}\"", reader.name(), family);
}

}  // namespace nopal::speech
