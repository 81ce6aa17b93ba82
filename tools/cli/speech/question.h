#pragma once

#include <string>

namespace nopal::cli {

class Invocation;

// The words of the file in the argument "audio", by the model in "speech_model". It fails if there are none.
std::string transcribe_question(Invocation& invocation);

}  // namespace nopal::cli
