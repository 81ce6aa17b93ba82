#include "sdk/c/pcm.h"

#include "support/base64.h"

namespace nopal::sdk {

audio::PcmFormat read_pcm_format(const JsonFields& fields) {
  constexpr int kMaxChannels = 64;
  const std::string type = fields.string("type", "int16");
  if (type != "int16" && type != "float32") fields.reject("type", "int16 or float32");
  const auto rate = fields.integer("sample_rate", audio::kMinRate, audio::kMaxRate, audio::kSampleRate);
  return {type == "float32", static_cast<std::uint32_t>(rate),
          static_cast<std::size_t>(fields.integer("channels", 1, kMaxChannels, 1))};
}

std::vector<float> read_pcm_samples(const Json& object, const std::string& name) {
  const JsonFields fields(object, name, ErrorKind::kInvalidArgument);
  fields.reject_unknown({"pcm", "type", "sample_rate", "channels"});
  const std::optional<std::string> bytes = from_base64(fields.string("pcm"));
  if (!bytes) fail(ErrorKind::kInvalidArgument, R"(the "pcm" of {} is not base64)", name);
  audio::PcmConverter converter(read_pcm_format(fields));
  std::vector<float> samples;
  converter.push(std::as_bytes(std::span(*bytes)), samples);
  converter.finish(samples);
  return samples;
}

}  // namespace nopal::sdk
