// Audio that an app has in memory, as the C API describes it.
#pragma once

#include "media/audio/pcm.h"
#include "support/json.h"

namespace nopal::sdk {

// From the keys "type", "sample_rate" and "channels".
audio::PcmFormat read_pcm_format(const JsonFields& fields);
// From an object that has those keys, and the bytes in base64 as "pcm". `name` is for errors.
std::vector<float> read_pcm_samples(const Json& object, const std::string& name);

}  // namespace nopal::sdk
