#include "models/speech/gemma4/graphs.h"

#include <cmath>
#include <numbers>

#include "support/json.h"

namespace nopal::speech::gemma4 {
namespace {

using kit::Tensor;

const npl_weight& filled(cact::Builder& graph, std::uint32_t length, double value) {
  return graph.constant(fmt::format("{} times {}", length, value), std::vector(length, static_cast<float>(value)));
}

Tensor convolve(const Shape& shape, cact::Builder& graph, std::size_t index) {
  graph.begin_layer("encoder.stem");
  const std::string prefix = fmt::format("subsample_conv_projection.layer{}.", index);
  const std::uint32_t channels = shape.channels[index],
                      inputs = (index == 0 ? 1 : shape.channels[0]) * kKernelSide * kKernelSide;
  const Tensor x = graph.linear(graph.input("places", NPL_F32, inputs), prefix + "conv", channels);
  return graph.activation(NPL_RELU, graph.Graph::layer_norm(x, graph.floats(prefix + "norm.weight", 1, channels),
                                                            filled(graph, channels, 0), shape.epsilon));
}

class ConformerLayer {
 public:
  ConformerLayer(const Shape& shape, cact::Builder& graph, std::uint32_t layer)
      : shape_(shape), graph_(graph), prefix_(fmt::format("layers.{}.", layer)) {
    graph.begin_layer(fmt::format("encoder.{}", layer));
  }

  Tensor build(Tensor x) {
    x = feed_forward(x, "feed_forward1.");
    x = graph_.add(x, norm(attend(norm(x, "norm_pre_attn")), "norm_post_attn"));
    x = graph_.add(x, convolve_in_time(x));
    return norm(feed_forward(x, "feed_forward2."), "norm_out");
  }

 private:
  // Only the convolution's norms take their epsilon from the configuration.
  Tensor norm(Tensor x, const std::string& module, float epsilon = 1e-6F) {
    return graph_.norm(x, prefix_ + module, epsilon);
  }
  Tensor linear(Tensor x, const std::string& module, std::uint32_t times = 1) {
    return graph_.clipped_linear(x, prefix_ + module, times * shape_.width);
  }

  Tensor feed_forward(Tensor x, const std::string& block) {
    Tensor h = graph_.activation(NPL_SILU, linear(norm(x, block + "pre_layer_norm"), block + "ffw_layer_1", 4));
    h = norm(linear(h, block + "ffw_layer_2"), block + "post_layer_norm");
    return graph_.add(x, graph_.affine(h, filled(graph_, shape_.width, shape_.residual_weight)));
  }

  Tensor attend(Tensor x) {
    const npl_state* cache =
        graph_.state(NPL_STATE_RING, NPL_F16, shape_.heads, shape_.width / shape_.heads, shape_.window);
    Tensor q = linear(x, "self_attn.q_proj");
    const Tensor k = linear(x, "self_attn.k_proj");
    graph_.store_kv(k, linear(x, "self_attn.v_proj"), cache);
    q = graph_.affine(q, graph_.floats(prefix_ + "self_attn.query_gains", 1, shape_.width));
    const Tensor biases = graph_.linear(q, prefix_ + "self_attn.distances", shape_.heads * (2 * shape_.window - 1));
    const auto key_scale = static_cast<float>(std::log2(1 + std::numbers::e));
    return linear(graph_.relative_attention(q, biases, cache, key_scale, true, &filled(graph_, 1, shape_.cap)),
                  "self_attn.post");
  }

  Tensor convolve_in_time(Tensor x) {
    const std::uint32_t width = shape_.width;
    x = linear(norm(x, "lconv1d.pre_layer_norm", shape_.epsilon), "lconv1d.linear_start", 2);
    const Tensor gate = graph_.slice(x, width, width);
    x = graph_.activation(NPL_SIGMOID, gate, graph_.slice(x, 0, width));
    x = graph_.causal_conv(x, graph_.floats(prefix_ + "lconv1d.depthwise_conv1d.weight", shape_.taps, width));
    return linear(graph_.activation(NPL_SILU, norm(x, "lconv1d.conv_norm", shape_.epsilon)), "lconv1d.linear_end");
  }

  const Shape& shape_;
  cact::Builder& graph_;
  std::string prefix_;
};

}  // namespace

Shape::Shape(const Json& config) {
  const JsonFields whole(config, "the model's configuration");
  const JsonFields fields(whole.at("audio_config"), "the model's audio_config", ErrorKind::kUnsupported);
  layers = fields.integer("num_hidden_layers", 1, 128, 12);
  width = fields.integer("hidden_size", 2, 1 << 13, 1024);
  heads = fields.integer("num_attention_heads", 1, 64, 8);
  if (width % (2 * heads) != 0) fields.reject("num_attention_heads", "a divisor of half the width");
  taps = fields.integer("conv_kernel_size", 2, 64, 5);
  window = fields.integer("attention_context_left", 2, 256, 13) - 1;
  // With any other chunks, transformers' embeddings of distance are shifted.
  if (fields.integer("attention_chunk_size", 1, 256, 12) != window)
    fields.reject("attention_chunk_size", "one less than attention_context_left");
  fields.integer("attention_context_right", 0, 0, 0);
  fields.number("gradient_clipping", 1e9, HUGE_VAL, 1e10);  // so large that it never clips
  if (fields.string("hidden_act", "silu") != "silu") fields.reject("hidden_act", "silu");

  constexpr const char* kChannels = "subsampling_conv_channels";
  const Json given = fields.find(kChannels) != nullptr ? fields.at(kChannels) : Json{128, 32};
  const auto is_count = [](const Json& count) { return count.is_number_integer() && count >= 1 && count <= 512; };
  if (!given.is_array() || given.size() != 2 || !is_count(given[0]) || !is_count(given[1]) ||
      given[0].get<int>() % 4 != 0)
    fields.reject(kChannels, "two counts up to 512, the first a multiple of 4");
  channels = {given[0].get<std::uint32_t>(), given[1].get<std::uint32_t>()};
  bands = channels[0];  // as transformers assumes
  projected_width = fields.integer("output_proj_dims", 1, 1 << 16, 1536);
  output_width = JsonFields(whole.at("text_config"), "the model's text_config").integer("hidden_size", 1, 1 << 16);
  cap = fields.number("attention_logit_cap", 1e-3, 1e6, 50);
  residual_weight = fields.number("residual_weight", 0, 1e3, 0.5);
  epsilon = fields.number("rms_norm_eps", 0, 1, 1e-6);
}

Graphs::Graphs(const Shape& shape, const cact::TensorLookup& lookup) try
    : convolutions{cact::Builder(lookup, kComponent), cact::Builder(lookup, kComponent)},
      conformer(lookup, kComponent) {
  for (std::size_t i = 0; i < convolutions.size(); ++i) convolved[i] = convolve(shape, convolutions[i], i);
  cact::Builder& graph = conformer;
  graph.begin_layer("encoder.stem");
  Tensor x = graph.input("convolved", NPL_F32, shape.bands / 4 * shape.channels[1]);
  x = graph.linear(x, "subsample_conv_projection.input_proj_linear", shape.width);
  for (std::uint32_t layer = 0; layer < shape.layers; ++layer) x = ConformerLayer(shape, graph, layer).build(x);
  graph.begin_layer("encoder.projector");
  x = graph.rms_norm(graph.linear(x, "output_proj", shape.projected_width, true),
                     filled(graph, shape.projected_width, 1), shape.epsilon);
  x = graph.linear(x, "embed_audio.embedding_projection", shape.output_width);
  // The language model will multiply these rows by what only a token's embedding needs.
  rows = graph.affine(x, filled(graph, shape.output_width, 1 / std::sqrt(shape.output_width)));
} catch (const kit::ShapeError& error) {
  cact::fail_misfit(error);
}

}  // namespace nopal::speech::gemma4
