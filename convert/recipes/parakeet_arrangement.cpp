#include "convert/recipes/parakeet_arrangement.h"

#include <fmt/format.h>

#include <cmath>

#include "convert/recipes/lstm_arrangement.h"
#include "convert/sources/transpose.h"
#include "models/speech/parakeet/features.h"
#include "models/speech/parakeet/graphs.h"

namespace nopal::speech::parakeet {
namespace {

using Floats = std::vector<float>;
using source::DerivedSource;
using source::transposed;

constexpr float kBatchNormEpsilon = 1e-5F;
constexpr double kMaxWavelength = 10000;

// A cache-aware model has the same convolutions under other names.
std::string published_module(const Shape::Encoder& shape, std::uint32_t index) {
  if (!shape.is_cache_aware()) return subsampling_module(index);
  if (index == kFirstConv) return "encoder.subsampling.conv_in";
  const bool is_depthwise = index == kSecondConv || index == kThirdConv;
  return subsampling_module(index < kThirdConv ? 0 : 1) + (is_depthwise ? ".depthwise_conv" : ".pointwise_conv");
}

void arrange_subsampling(const Shape::Encoder& shape, DerivedSource& source) {
  const std::int64_t channels = shape.channels, bands = shape.frame_width() / channels, width = shape.width;
  for (const std::uint32_t index : {kFirstConv, kSecondConv, kSecondConv + 1, kThirdConv, kThirdConv + 1}) {
    for (const char* kind : {".weight", ".bias"}) {
      if (shape.is_cache_aware())
        source.rename(published_module(shape, index) + kind, subsampling_module(index) + kind);
    }
  }
  const auto taps_of = [=, &source](std::uint32_t index) {
    const std::string name = published_module(shape, index) + ".weight";
    return transposed(source.original(name, {channels, 1, kKernel, kKernel}), channels, kTaps);
  };
  const std::string first = subsampling_module(kFirstConv);
  source.drop(first + ".bias");
  source.define(first + ".weight", {channels, kPatchWidth}, [=, &source] {
    Floats columns = taps_of(kFirstConv);
    std::ranges::copy(source.original(published_module(shape, kFirstConv) + ".bias", {channels}),
                      std::back_inserter(columns));
    return transposed(columns, kPatchWidth, channels);
  });
  for (const std::uint32_t index : {kSecondConv, kThirdConv}) {
    const std::string module = subsampling_module(index);
    source.drop(module + ".weight");
    for (std::int64_t tap = 0; tap < kTaps; ++tap) {
      source.define(fmt::format("{}.taps.{}", module, tap), {channels}, [=] {
        const Floats taps = taps_of(index);
        return Floats(taps.begin() + tap * channels, taps.begin() + (tap + 1) * channels);
      });
    }
    source.flatten(subsampling_module(index + 1) + ".weight");
  }
  // A frame is laid out as [band][channel].
  const std::string linear = "encoder.subsampling.linear.weight";
  source.define(linear, {width, bands * channels}, [=, &source] {
    return transposed(source.original(linear, {width, channels * bands}), channels, bands);
  });
}

// One head's projection of each distance from a query to its key, scaled as the scores are.
Floats position_table(std::span<const float> projection, std::size_t width) {
  const std::size_t head_width = projection.size() / width;
  const Floats by_input = transposed(projection, head_width, width);
  const double scale = 1 / std::sqrt(head_width);
  Floats table(kDistances * head_width);
  for (std::size_t pair = 0; pair < width; pair += 2) {
    const double frequency = std::pow(kMaxWavelength, -static_cast<double>(pair) / static_cast<double>(width));
    const float *of_sine = &by_input[pair * head_width], *of_cosine = of_sine + head_width;
    for (std::size_t row = 0; row < kDistances; ++row) {
      const double angle = (kFrames - 1 - static_cast<double>(row)) * frequency;
      const auto sine = static_cast<float>(scale * std::sin(angle)),
                 cosine = static_cast<float>(scale * std::cos(angle));
      for (std::size_t i = 0; i < head_width; ++i)
        table[row * head_width + i] += sine * of_sine[i] + cosine * of_cosine[i];
    }
  }
  return table;
}

void arrange_attention(const Shape::Encoder& shape, const std::string& module, DerivedSource& source) {
  const std::int64_t width = shape.width, heads = shape.heads, head_width = shape.head_width();
  for (const std::string& name : {module + "bias_u", module + "bias_v"}) {
    source.define(name, {width}, [=, &source] { return source.original(name, {heads, head_width}); });
  }
  const std::string projection = module + "relative_k_proj.weight";
  source.drop(projection);
  for (std::int64_t head = 0; head < heads; ++head) {
    source.define(fmt::format("{}positions.{}.weight", module, head), {kDistances, head_width}, [=, &source] {
      const Floats all = source.original(projection, {width, width});
      return position_table(std::span(all).subspan(head * head_width * width, head_width * width), width);
    });
  }
}

// The batch norm's statistics and the depthwise bias become part of its gain and bias.
void arrange_convolution(const Shape::Encoder& shape, const std::string& module, DerivedSource& source) {
  const std::int64_t width = shape.width, taps = shape.conv_taps;
  source.flatten(module + "pointwise_conv1.weight");
  source.flatten(module + "pointwise_conv2.weight");
  const std::string depthwise = module + "depthwise_conv.weight";
  source.define(depthwise, {taps, width},
                [=, &source] { return transposed(source.original(depthwise, {width, 1, taps}), width, taps); });
  if (shape.is_cache_aware()) return;  // it has a layer norm

  const auto read = [=, &source](const char* name) { return source.original(module + name, {width}); };
  const auto gains = [=] {
    Floats result = read("norm.weight");
    const Floats variances = read("norm.running_var");
    for (std::int64_t i = 0; i < width; ++i) result[i] /= std::sqrt(variances[i] + kBatchNormEpsilon);
    return result;
  };
  source.define(module + "norm.weight", {width}, gains);
  source.define(module + "norm.bias", {width}, [=, has_shifts = shape.conv_biases] {
    Floats result = read("norm.bias");
    const Floats factors = gains(), means = read("norm.running_mean");
    const Floats shifts = has_shifts ? read("depthwise_conv.bias") : Floats(width);
    for (std::int64_t i = 0; i < width; ++i) result[i] += (shifts[i] - means[i]) * factors[i];
    return result;
  });
  for (const char* name : {"running_mean", "running_var", "num_batches_tracked"}) source.drop(module + "norm." + name);
  if (shape.conv_biases) source.drop(module + "depthwise_conv.bias");
}

}  // namespace

void arrange_tensors(const Shape& shape, DerivedSource& source) {
  arrange_subsampling(shape.encoder, source);
  for (std::uint32_t layer = 0; layer < shape.encoder.layers; ++layer) {
    arrange_attention(shape.encoder, encoder_layer(layer) + "self_attn.", source);
    arrange_convolution(shape.encoder, encoder_layer(layer) + "conv.", source);
  }
  source.flatten("ctc_head.weight");
  if (shape.transducer) arrange_lstm("decoder.lstm", shape.transducer->layers, source);
}

}  // namespace nopal::speech::parakeet
