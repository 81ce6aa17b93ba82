// A result of nopal_transcribe, in OpenAI's formats.
#pragma once

#include <string>

#include "support/json_fwd.h"

namespace nopal::server {

// What OpenAI's protocol has no place for. The confidence is the mean of the segments', by their lengths.
Json facts_of_transcript(const Json& result, const Json& segments);

// The words of all the segments form one list.
Json verbose_transcript(const Json& result, const Json& segments);
std::string subtitles(const Json& segments, bool is_vtt);

}  // namespace nopal::server
