// What Nopal does not have. An app that names these functions must still link.
#include "sdk/cactus/calls.h"

namespace nopal::cactus {
namespace {

int lack(const char* what) {
  return guard(kFailed, [&]() -> int { fail(ErrorKind::kUnsupported, "Nopal does not give {}", what); });
}

}  // namespace
}  // namespace nopal::cactus

int cactus_image_embed(cactus_model_t, const char*, float*, size_t, size_t*) {
  return nopal::cactus::lack("embeddings of images");
}

int cactus_audio_embed(cactus_model_t, const char*, float*, size_t, size_t*) {
  return nopal::cactus::lack("embeddings of audio");
}

int cactus_preprocess_audio_features(const char*, const char*, size_t, float*, size_t, size_t*, size_t*, size_t*) {
  return nopal::cactus::lack("the features of audio; cactus_transcribe takes the audio itself");
}

void cactus_set_telemetry_environment(const char*, const char*, const char*) {}
void cactus_set_app_id(const char*) {}
void cactus_telemetry_flush() {}
void cactus_telemetry_shutdown() {}
