#pragma once

#include <string_view>

namespace nopal::speech {

// silero_vad_16k.safetensors without its last tensor. The build compiles it in.
std::string_view silero_file();

}  // namespace nopal::speech
