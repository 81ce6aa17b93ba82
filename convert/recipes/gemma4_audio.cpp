#include "convert/recipes/gemma4_audio.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "convert/recipes/gemma4_arrangement.h"
#include "convert/recipes/speech_sample.h"
#include "convert/sources/transpose.h"
#include "models/language/families/configuration.h"
#include "models/speech/gemma4/encoder.h"

namespace nopal::speech::gemma4 {
namespace {

constexpr std::string_view kTower = "model.audio_tower.";

std::vector<float> query_gains(const Shape& shape, const std::vector<float>& learned) {
  std::vector<float> gains(shape.width);
  for (std::size_t i = 0; i < gains.size(); ++i)
    gains[i] = static_cast<float>(std::log1p(std::exp(double{learned[i % learned.size()]})) /
                                  std::sqrt(learned.size()) / std::numbers::ln2);
  return gains;
}

// A distance's key is a constant, so one matrix gives each head's bias for each distance from the queries.
std::vector<float> distance_matrix(const Shape& shape, const std::vector<float>& projection) {
  const std::size_t width = shape.width, half = width / 2, biases = 2 * shape.window - 1;
  std::vector<float> matrix(shape.heads * biases * width), embedding(width);
  for (std::size_t distance = 0; distance < shape.window; ++distance) {
    for (std::size_t i = 0; i < half; ++i) {
      const double angle = static_cast<double>(distance) *
                           std::pow(1e4, -static_cast<double>(i) / std::max(static_cast<double>(half) - 1, 1.0));
      embedding[i] = static_cast<float>(std::sin(angle));
      embedding[half + i] = static_cast<float>(std::cos(angle));
    }
    for (std::size_t i = 0; i < width; ++i) {
      const std::size_t row = i / (width / shape.heads) * biases + shape.window - 1 - distance;
      matrix[row * width + i] = std::inner_product(embedding.begin(), embedding.end(), &projection[i * width], 0.0F);
    }
  }
  return matrix;
}

void require_usual_features(const source::Source& source, const Shape& shape) {
  const Json processor = source.side_file("processor_config.json");
  const Json* given = JsonFields(processor, "processor_config.json").find("feature_extractor");
  if (given == nullptr) return;
  const JsonFields features(*given, "the model's feature_extractor");
  const Json usual = {{"feature_size", shape.bands}, {"sampling_rate", 16000},  {"frame_length", 320},
                      {"hop_length", 160},           {"fft_length", 512},       {"min_frequency", 0},
                      {"max_frequency", 8000},       {"preemphasis", 0},        {"input_scale_factor", 1},
                      {"mel_floor", 0.001},          {"per_bin_mean", nullptr}, {"per_bin_stddev", nullptr}};
  for (const auto& [key, value] : usual.items()) language::require_one_of(features, key, {value});
}

class AudioRecipe final : public convert::EncoderRecipe {
 public:
  explicit AudioRecipe(const Json& config) : shape_(config) {
    component = kComponent;
    default_bits = 8;
  }

  void arrange(source::DerivedSource& source) const override {
    convert::join_clipping_limits(source);
    for (const source::TensorInfo& tensor : std::vector(source.tensors())) {
      if (tensor.name.starts_with(kTower)) {
        source.rename(tensor.name, tensor.name.substr(kTower.size()));
      } else if (tensor.name.starts_with("model.embed_audio.")) {
        source.rename(tensor.name, tensor.name.substr(tensor.name.find('.') + 1));
      } else {
        source.drop(tensor.name);
      }
    }
    for (const int layer : {0, 1}) source.flatten(fmt::format("subsample_conv_projection.layer{}.conv.weight", layer));
    for (std::uint32_t layer = 0; layer < shape_.layers; ++layer)
      arrange_layer(source, fmt::format("layers.{}.", layer));
  }

  std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const override {
    Graphs built(shape_, lookup);
    std::vector<cact::Builder> all;
    all.reserve(std::size(built.convolutions) + 1);
    for (cact::Builder& graph : built.convolutions) all.push_back(std::move(graph));
    all.push_back(std::move(built.conformer));
    return all;
  }

  bool keeps_half_precision(const std::string& name) const override {
    return name.ends_with(".conv.weight") || name.ends_with(".distances.weight");
  }

  Json describe(const source::DerivedSource& source, cact::Writer& /*writer*/) const override {
    require_usual_features(source, shape_);
    return {{"config", source.config()}};
  }

  std::vector<convert::Rows> run_sample(const host::Runtime& runtime, const cact::Reader& file, const Path& input,
                                        Reporter& reporter) const override {
    Reporter silent;
    return {{shape_.output_width, Encoder(runtime, file).encode(exercise_audio(input, reporter), silent)}};
  }

 private:
  void arrange_layer(source::DerivedSource& source, const std::string& prefix) const {
    const std::int64_t width = shape_.width, taps = shape_.taps, heads = shape_.heads;
    const auto original = [&source, prefix](const char* name, const source::DerivedSource::Shape& shape) {
      return source.original(fmt::format("{}{}{}", kTower, prefix, name), shape);
    };
    source.define(prefix + "self_attn.query_gains", {width},
                  [=, this] { return query_gains(shape_, original("self_attn.per_dim_scale", {width / heads})); });
    source.define(prefix + "self_attn.distances.weight", {heads * (2 * shape_.window - 1), width}, [=, this] {
      return distance_matrix(shape_, original("self_attn.relative_k_proj.weight", {width, width}));
    });
    source.define(prefix + "lconv1d.depthwise_conv1d.weight", {taps, width}, [=] {
      return source::transposed(original("lconv1d.depthwise_conv1d.weight", {width, 1, taps}), width, taps);
    });
    for (const char* name : {"self_attn.per_dim_scale", "self_attn.relative_k_proj.weight"}) source.drop(prefix + name);
  }

  Shape shape_;
};

}  // namespace

std::unique_ptr<convert::EncoderRecipe> find_recipe(const source::Source& source) {
  if (source.find_tensor(fmt::format("{}output_proj.weight", kTower)) == nullptr) return nullptr;
  return std::make_unique<AudioRecipe>(source.config());
}

}  // namespace nopal::speech::gemma4
