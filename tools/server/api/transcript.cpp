#include "tools/server/api/transcript.h"

#include <cmath>

#include "support/json.h"
#include "support/strings.h"

namespace nopal::server {

Json transcript_metadata(const Json& result, const Json& segments) {
  double weights = 0, sum = 0;
  bool used_cloud = false;
  for (const Json& segment : segments) {
    const double weight = segment.value("text", "").size();
    weights += weight;
    sum += weight * segment.value("confidence", 0.0);
    used_cloud |= segment.value("cloud_handoff", false);
  }
  Json metadata = result;
  metadata.erase("text");
  metadata.erase("finish_reason");
  metadata["confidence"] = weights > 0 ? Json(std::round(sum / weights * 1e4) / 1e4) : Json();
  metadata["cloud_handoff"] = used_cloud;
  return metadata;
}

Json verbose_transcript(const Json& result, const Json& segments) {
  Json transcript = {{"language", result["language"].is_null() ? "" : result["language"]},
                     {"duration", result["duration"]},
                     {"text", result["text"]},
                     {"segments", Json::array()}};
  for (Json segment : segments) {
    for (const Json& word : segment.value("words", Json::array())) {
      const std::string text = word["text"];
      transcript["words"].push_back({{"word", trim_start(text)},
                                     {"start", word["start"]},
                                     {"end", word["end"]},
                                     {"confidence", word["confidence"]}});
      if (word.contains("speaker")) transcript["words"].back()["speaker"] = word["speaker"];
    }
    segment.erase("words");
    segment["id"] = transcript["segments"].size();
    segment["avg_logprob"] = std::log(std::max(segment.value("confidence", 0.0), 1e-4));
    // The library has no such figures, but typed clients fail without the keys.
    for (const char* key : {"seek", "temperature", "compression_ratio", "no_speech_prob"}) segment[key] = 0;
    segment["tokens"] = Json::array();
    transcript["segments"].push_back(std::move(segment));
  }
  return transcript;
}

}  // namespace nopal::server
