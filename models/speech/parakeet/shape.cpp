#include "models/speech/parakeet/shape.h"

#include "support/json.h"

namespace nopal::speech::parakeet {
namespace {

constexpr std::size_t kMaxDurations = 64;
constexpr const char* kCacheAwareType = "nemotron_asr_streaming";

void require(bool condition, const char* option) {
  if (!condition) fail(ErrorKind::kUnsupported, "a Parakeet model with this {} is not supported", option);
}

Shape::Encoder read_encoder(const JsonFields& config, bool is_cache_aware) {
  const auto count = [&](const char* key, int most) {
    return static_cast<std::uint32_t>(config.integer(key, 1, most));
  };
  Shape::Encoder encoder{.bands = count("num_mel_bins", 256),
                         .channels = count("subsampling_conv_channels", 1024),
                         .layers = count("num_hidden_layers", 128),
                         .width = count("hidden_size", 1 << 13),
                         .heads = count("num_attention_heads", 64),
                         .hidden_width = count("intermediate_size", 1 << 15),
                         .conv_taps = count("conv_kernel_size", 127),
                         .scales_input = config.boolean("scale_input", true),
                         .linear_biases = config.boolean("attention_bias", true),
                         .conv_biases = config.boolean("convolution_bias", true)};
  if (encoder.width % (4 * encoder.heads) != 0) config.reject("hidden_size", "a multiple of 4 for each head");
  if (encoder.bands % kSubsampling != 0) config.reject("num_mel_bins", "a multiple of 8");
  if (encoder.conv_taps % 2 == 0) config.reject("conv_kernel_size", "odd");
  for (const auto& [key, value] :
       {std::pair("subsampling_factor", kSubsampling), std::pair("subsampling_conv_kernel_size", kKernel),
        std::pair("subsampling_conv_stride", 2U)}) {
    require(config.integer(key, 1, INT32_MAX, value) == value, key);
  }
  require(config.string("hidden_act", "silu") == "silu", "hidden_act");
  require(config.string("subsampler_hidden_act", "relu") == "relu", "subsampler_hidden_act");
  if (is_cache_aware) {
    encoder.chunk_frames = config.integer("default_num_lookahead_tokens", 0, kFrames / 4, 13) + 1;
    encoder.left_frames = config.integer("sliding_window", 1, kFrames / 2, 71) - 1;
    encoder.left_frames -= encoder.left_frames % encoder.chunk_frames;
  }
  return encoder;
}

std::vector<std::uint32_t> read_durations(const JsonFields& config) {
  if (config.string("model_type") != "parakeet_tdt") return {};
  const Json& durations = config.at("durations");
  const auto is_duration = [](const Json& value) { return value.is_number_unsigned() && value <= kFrames; };
  if (!durations.is_array() || durations.empty() || durations.size() > kMaxDurations ||
      !std::all_of(durations.begin(), durations.end(), is_duration)) {
    config.reject("durations", "a short list of numbers of frames");
  }
  return durations.get<std::vector<std::uint32_t>>();
}

std::optional<Shape::Transducer> read_transducer(const JsonFields& config) {
  if (config.string("model_type") == "parakeet_ctc") return {};
  require(config.string("hidden_act", "relu") == "relu", "hidden_act");
  return Shape::Transducer{static_cast<std::uint32_t>(config.integer("num_decoder_layers", 1, 16)),
                           static_cast<std::uint32_t>(config.integer("decoder_hidden_size", 1, 1 << 12)),
                           static_cast<std::uint32_t>(config.integer("max_symbols_per_step", 1, 100, 10)),
                           read_durations(config)};
}

}  // namespace

bool is_parakeet(std::string_view type) {
  return type == "parakeet_ctc" || type == "parakeet_rnnt" || type == "parakeet_tdt" || type == kCacheAwareType;
}

Shape::Shape(const JsonFields& config)
    : encoder(read_encoder({config.at("encoder_config"), "the model's encoder_config"},
                           config.string("model_type") == kCacheAwareType)),
      transducer(read_transducer(config)),
      vocabulary(config.integer("vocab_size", 2, 1 << 17)),
      blank(
          static_cast<text::Token>(config.integer(transducer ? "blank_token_id" : "pad_token_id", 0, vocabulary - 1))) {
}

}  // namespace nopal::speech::parakeet
