#pragma once

#include "support/json_fwd.h"

namespace nopal::cli {

class Invocation;

// The file in the argument "audio". If the model is to hear it, that is a part of a message. Otherwise it is a string:
// its words, by the model in "speech_model". It fails if there are none.
Json read_spoken_question(Invocation& invocation);

}  // namespace nopal::cli
