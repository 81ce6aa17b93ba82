#include "models/speech/parakeet/graphs.h"

#include <fmt/format.h>

#include <cmath>

#include "models/speech/lstm.h"
#include "models/speech/parakeet/features.h"

namespace nopal::speech::parakeet {
namespace {

using kit::Tensor;

constexpr float kEpsilon = 1e-5F;

// A depthwise convolution of the neighbours that `at` gives, and then a pointwise one.
template <class At>
Tensor separable_conv(cact::Builder& graph, std::uint32_t index, std::uint32_t channels, At at) {
  const std::string module = subsampling_module(index);
  const npl_weight& bias = graph.floats(module + ".bias", 1, channels);
  Tensor sum = nullptr;
  for (std::uint32_t tap = 0; tap < kTaps; ++tap) {
    const npl_weight& gains = graph.floats(fmt::format("{}.taps.{}", module, tap), 1, channels);
    sum = sum == nullptr ? graph.affine(at(tap), gains, &bias) : graph.add(sum, graph.affine(at(tap), gains));
  }
  return graph.activation(NPL_RELU, graph.linear(sum, subsampling_module(index + 1), channels, true));
}

class Conformer {
 public:
  Conformer(const Shape::Encoder& shape, cact::Builder& graph, std::uint32_t cache_type)
      : shape_(shape), graph_(graph), cache_type_(cache_type) {}

  Tensor build() {
    graph_.begin_layer("encoder.stem");
    Tensor x = graph_.input("frames", NPL_F32, shape_.frame_width());
    if (shape_.is_cache_aware()) mask_ = graph_.input("mask", NPL_F32, kDistances);
    x = graph_.linear(x, "encoder.subsampling.linear", shape_.width, true);
    if (shape_.scales_input) x = graph_.affine(x, filled("input_scale", std::sqrt(static_cast<float>(shape_.width))));
    for (std::uint32_t layer = 0; layer < shape_.layers; ++layer) {
      graph_.begin_layer(fmt::format("encoder.{}", layer));
      prefix_ = encoder_layer(layer);
      x = graph_.add(x, feed_forward(norm(x, "feed_forward1"), "feed_forward1"));
      x = graph_.add(x, attend(norm(x, "self_att")));
      x = graph_.add(x, convolve(norm(x, "conv")));
      x = graph_.add(x, feed_forward(norm(x, "feed_forward2"), "feed_forward2"));
      x = norm(x, "out");
    }
    return x;
  }

 private:
  const npl_weight& filled(const char* name, float value) {
    return graph_.constant(name, std::vector(shape_.width, value));
  }
  const npl_weight& vector(const char* name) const { return graph_.floats(prefix_ + name, 1, shape_.width); }
  Tensor norm(Tensor x, const char* name) { return graph_.layer_norm(x, prefix_ + "norm_" + name, kEpsilon); }
  Tensor project(Tensor x, const std::string& name) {
    return graph_.linear(x, prefix_ + name, shape_.width, shape_.linear_biases);
  }

  Tensor feed_forward(Tensor x, const std::string& name) {
    x = graph_.linear(x, prefix_ + name + ".linear1", shape_.hidden_width, shape_.linear_biases);
    return graph_.affine(project(graph_.activation(NPL_SILU, x), name + ".linear2"), halves_);
  }

  Tensor attend(Tensor x) {
    const Tensor queries = project(x, "self_attn.q_proj"), keys = project(x, "self_attn.k_proj");
    const npl_state* state = graph_.state(NPL_STATE_APPENDED, cache_type_, shape_.heads, shape_.head_width());
    graph_.store_kv(keys, project(x, "self_attn.v_proj"), state);
    const Tensor biases = biases_by_distance(graph_.affine(queries, ones_, &vector("self_attn.bias_v")));
    const Tensor by_content = graph_.affine(queries, ones_, &vector("self_attn.bias_u"));
    const float scale = 1 / std::sqrt(static_cast<float>(state->width));
    return project(graph_.relative_attention(by_content, biases, state, scale, false), "self_attn.o_proj");
  }

  // Each head has a table of its projected positions. Ops of a kind follow each other, so that they can be fused.
  Tensor biases_by_distance(Tensor queries) {
    std::vector<Tensor> heads(shape_.heads);
    for (std::uint32_t head = 0; head < shape_.heads; ++head)
      heads[head] = graph_.slice(queries, head * shape_.head_width(), shape_.head_width());
    for (std::uint32_t head = 0; head < shape_.heads; ++head)
      heads[head] = graph_.linear(heads[head], fmt::format("{}self_attn.positions.{}", prefix_, head), kDistances);
    for (Tensor& head : heads) head = mask_ == nullptr ? head : graph_.add(head, mask_);
    Tensor all = nullptr;
    for (const Tensor head : heads) all = all == nullptr ? head : graph_.concat(all, head);
    return all;
  }

  Tensor convolve(Tensor x) {
    const std::uint32_t width = shape_.width;
    x = graph_.linear(x, prefix_ + "conv.pointwise_conv1", 2 * width, shape_.conv_biases);
    const Tensor gate = graph_.slice(x, width, width);
    x = graph_.activation(NPL_SIGMOID, gate, graph_.slice(x, 0, width));
    const npl_weight& taps = graph_.floats(prefix_ + "conv.depthwise_conv.weight", shape_.conv_taps, width);
    if (shape_.is_cache_aware()) {
      x = graph_.causal_conv(x, taps);
      if (shape_.conv_biases) x = graph_.affine(x, ones_, &vector("conv.depthwise_conv.bias"));
      x = graph_.layer_norm(x, prefix_ + "conv.norm", kEpsilon);
    } else {
      x = graph_.affine(graph_.centered_conv(x, taps), vector("conv.norm.weight"), &vector("conv.norm.bias"));
    }
    return graph_.linear(graph_.activation(NPL_SILU, x), prefix_ + "conv.pointwise_conv2", width, shape_.conv_biases);
  }

  const Shape::Encoder& shape_;
  cact::Builder& graph_;
  std::uint32_t cache_type_;
  const npl_weight& ones_ = filled("ones", 1);
  const npl_weight& halves_ = filled("halves", 0.5F);
  std::string prefix_;
  Tensor mask_ = nullptr;
};

cact::Builder begin(cact::TensorLookup lookup, const char* layer) {
  cact::Builder graph(std::move(lookup), kComponent);
  graph.begin_layer(layer);
  return graph;
}

}  // namespace

std::string subsampling_module(std::uint32_t index) { return fmt::format("encoder.subsampling.layers.{}", index); }

std::string encoder_layer(std::uint32_t layer) { return fmt::format("encoder.layers.{}.", layer); }

Network first_subsampling(const Shape& shape, cact::TensorLookup lookup) {
  cact::Builder graph = begin(std::move(lookup), "subsampling");
  const std::uint32_t channels = shape.encoder.channels;
  const Tensor patches = graph.input("patches", NPL_F32, kTaps * kPatchWidth);
  const Tensor output = separable_conv(graph, kSecondConv, channels, [&](std::uint32_t tap) {
    const Tensor patch = graph.slice(patches, tap * kPatchWidth, kPatchWidth);
    return graph.activation(NPL_RELU, graph.linear(patch, subsampling_module(kFirstConv), channels));
  });
  return {std::move(graph), {output}};
}

Network second_subsampling(const Shape& shape, cact::TensorLookup lookup) {
  cact::Builder graph = begin(std::move(lookup), "subsampling");
  const std::uint32_t channels = shape.encoder.channels;
  const Tensor neighbours = graph.input("neighbours", NPL_F32, kTaps * channels);
  const Tensor output = separable_conv(graph, kThirdConv, channels, [&](std::uint32_t tap) {
    return graph.slice(neighbours, tap * channels, channels);
  });
  return {std::move(graph), {output}};
}

Network conformer(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type) {
  cact::Builder graph(std::move(lookup), kComponent);
  const Tensor encoded = Conformer(shape.encoder, graph, cache_type).build();
  graph.begin_layer("head");
  const Tensor head = shape.transducer ? graph.linear(encoded, "encoder_projector", shape.transducer->width, true)
                                       : graph.linear(encoded, "ctc_head", shape.vocabulary, true);
  return {std::move(graph), {encoded, head}};
}

Network predictor(const Shape& shape, cact::TensorLookup lookup) {
  cact::Builder graph = begin(std::move(lookup), "predictor");
  const Shape::Transducer& transducer = shape.transducer.value();
  const std::uint32_t width = transducer.width;
  const Tensor x = graph.embedding(graph.input("id", NPL_I32, 1), "decoder.embedding", shape.vocabulary, width);
  const Tensor memory = graph.input("memory", NPL_F32, transducer.memory_width());
  const LstmStep step = lstm_step(graph, x, memory, "decoder.lstm", transducer.layers);
  const Tensor prediction = graph.linear(step.output, "decoder.decoder_projector", width, true);
  return {std::move(graph), {prediction, step.memory}};
}

Network joint(const Shape& shape, cact::TensorLookup lookup) {
  cact::Builder graph = begin(std::move(lookup), "joint");
  const Shape::Transducer& transducer = shape.transducer.value();
  const Tensor frame = graph.input("frame", NPL_F32, transducer.width);
  const Tensor sum = graph.add(frame, graph.input("prediction", NPL_F32, transducer.width));
  const auto width = static_cast<std::uint32_t>(shape.vocabulary + transducer.durations.size());
  const Tensor logits = graph.linear(graph.activation(NPL_RELU, sum), "joint.head", width, true);
  return {std::move(graph), {logits}};
}

}  // namespace nopal::speech::parakeet
