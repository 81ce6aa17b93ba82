// POST /audio/transcriptions, in OpenAI's form.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "router/cloud/client.h"

namespace nopal::router {

// `samples` are mono, at 16 kHz. `language` is an ISO 639-1 code, or empty.
std::string transcribe(CloudClient& client, std::span<const float> samples, std::string_view language,
                       const Cancelled& cancelled);

}  // namespace nopal::router
