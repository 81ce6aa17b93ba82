#pragma once

#include <string_view>

namespace nopal::speech {

// silero_vad_16k.safetensors, which the build compiles in.
std::string_view silero_file();

}  // namespace nopal::speech
