// Transcribes pieces of a recording, with Whisper's rules for trying again.
#pragma once

#include "models/speech/whisper/search.h"

namespace nopal::speech::whisper {

// Whisper sometimes stops early. So much speech after its last word is taken for that.
constexpr double kUnheardSeconds = 2.5;

// At most kLanes of them.
std::vector<std::vector<SpelledWord>> transcribe_pieces(Search& search, std::span<const Samples> pieces,
                                                        Reporter& reporter);

}  // namespace nopal::speech::whisper
