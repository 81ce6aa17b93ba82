#include "router/cloud/transcription.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "support/json.h"

namespace nopal::router {
namespace {

std::string little_endian(std::uint32_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

// As 16-bit PCM, which every server reads.
std::string to_wav(std::span<const float> samples) {
  constexpr std::uint32_t kRate = 16000, kSampleBytes = 2, kPcm = 1, kChannels = 1;
  const auto chunk = [](const char* name, const std::string& contents) {
    return name + little_endian(contents.size(), 4) + contents;
  };
  const std::string format = little_endian(kPcm, 2) + little_endian(kChannels, 2) + little_endian(kRate, 4) +
                             little_endian(kRate * kSampleBytes, 4) + little_endian(kSampleBytes, 2) +
                             little_endian(8 * kSampleBytes, 2);
  std::string data;
  for (const float sample : samples)
    data += little_endian(std::lrint(std::clamp(sample, -1.F, 1.F) * INT16_MAX), kSampleBytes);
  return chunk("RIFF", "WAVE" + chunk("fmt ", format) + chunk("data", data));
}

struct TranscriptReader : ReplyReader {
  bool start() override {
    body.clear();
    return true;
  }
  void read(std::string_view bytes) override { body += bytes; }
  void finish() override {
    try {
      const Json reply = parse_json(body, "the reply");
      text = JsonFields(reply, "the reply").string("text");
    } catch (const Error&) {
      throw CloudError("the cloud's reply is not JSON with a \"text\"");
    }
  }

  std::string body;
  std::string text;
};

}  // namespace

std::string transcribe(CloudClient& client, std::span<const float> samples, std::string_view language,
                       const Cancelled& cancelled) {
  std::random_device random;
  const std::string boundary = fmt::format("nopal{:08x}{:08x}{:08x}", random(), random(), random());
  std::string body;
  const auto add = [&](std::string_view name, std::string_view value, std::string_view more_headers = {}) {
    if (value.empty()) return;
    body += fmt::format("--{}\r\nContent-Disposition: form-data; name=\"{}\"{}\r\n\r\n{}\r\n", boundary, name,
                        more_headers, value);
  };
  const Endpoint& endpoint = client.endpoint();
  add("model", endpoint.transcription_model.empty() ? endpoint.model : endpoint.transcription_model);
  add("language", language);
  add("response_format", "json");
  add("file", to_wav(samples), "; filename=\"segment.wav\"\r\nContent-Type: audio/wav");
  body += fmt::format("--{}--\r\n", boundary);

  TranscriptReader reader;
  client.post("/audio/transcriptions", "multipart/form-data; boundary=" + boundary, body, reader, cancelled);
  return reader.text;
}

}  // namespace nopal::router
