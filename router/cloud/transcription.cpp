#include "router/cloud/transcription.h"

#include <algorithm>
#include <random>

#include "support/json.h"
#include "support/plain_wav.h"

namespace nopal::router {
namespace {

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
  add("file", to_plain_wav(samples), "; filename=\"segment.wav\"\r\nContent-Type: audio/wav");
  body += fmt::format("--{}--\r\n", boundary);

  TranscriptReader reader;
  client.post("/audio/transcriptions", "multipart/form-data; boundary=" + boundary, body, reader, cancelled);
  return reader.text;
}

}  // namespace nopal::router
