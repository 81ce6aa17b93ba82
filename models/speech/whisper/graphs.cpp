#include "models/speech/whisper/graphs.h"

#include <cmath>

#include "models/speech/recognizer.h"
#include "support/json.h"

namespace nopal::speech::whisper {
namespace {

using kit::Tensor;

constexpr float kEpsilon = 1e-5F;

Shape::Stack read_stack(const JsonFields& config, const std::string& name, std::uint32_t width) {
  const auto count = [&](const char* key, int most) {
    return static_cast<std::uint32_t>(config.integer(name + key, 1, most));
  };
  const Shape::Stack stack{count("_layers", 128), count("_attention_heads", 256), count("_ffn_dim", 1 << 16)};
  if (width % (4 * stack.heads) != 0) config.reject("d_model", "a multiple of 4 for each head");
  return stack;
}

Tensor attend(cact::Builder& graph, Tensor queries, const npl_state* state, bool causal) {
  return graph.attention(queries, state, 1 / std::sqrt(static_cast<float>(state->width)), causal);
}

void remember(cact::Builder& graph, Tensor x, const std::string& module, const npl_state* state) {
  const Tensor keys = graph.linear(x, module + ".k_proj", x->width);
  graph.store_kv(keys, graph.linear(x, module + ".v_proj", x->width, true), state);
}

Tensor self_attention(cact::Builder& graph, Tensor x, const std::string& layer, const npl_state* state, bool causal) {
  const Tensor h = graph.layer_norm(x, layer + "self_attn_layer_norm", kEpsilon);
  const Tensor queries = graph.linear(h, layer + "self_attn.q_proj", x->width, true);
  remember(graph, h, layer + "self_attn", state);
  return graph.add(x,
                   graph.linear(attend(graph, queries, state, causal), layer + "self_attn.out_proj", x->width, true));
}

Tensor feed_forward(cact::Builder& graph, Tensor x, const std::string& layer, std::uint32_t hidden_width) {
  const Tensor h =
      graph.linear(graph.layer_norm(x, layer + "final_layer_norm", kEpsilon), layer + "fc1", hidden_width, true);
  return graph.add(x, graph.linear(graph.activation(NPL_GELU, h), layer + "fc2", x->width, true));
}

Tensor add_positions(cact::Builder& graph, Tensor x, const std::string& stack, std::uint32_t count) {
  return graph.add(x,
                   graph.embedding(graph.input("positions", NPL_I32, 1), stack + ".embed_positions", count, x->width));
}

std::string decoder_layer(std::uint32_t layer) { return fmt::format("model.decoder.layers.{}.", layer); }

}  // namespace

Shape::Shape(const JsonFields& config)
    : bands(config.integer("num_mel_bins", 8, 256)),
      width(config.integer("d_model", 4, 1 << 13)),
      vocabulary(config.integer("vocab_size", 8, 1 << 20)),
      text_positions(config.integer("max_target_positions", 32, kFrames)),
      encoder(read_stack(config, "encoder", width)),
      decoder(read_stack(config, "decoder", width)) {
  const auto require = [](bool condition, const char* option) {
    if (!condition) fail(ErrorKind::kUnsupported, "a Whisper model with this {} is not supported", option);
  };
  require(config.integer("max_source_positions", 1, INT32_MAX) == kFrames, "max_source_positions");
  require(config.string("activation_function", "gelu") == "gelu", "activation_function");
  require(!config.boolean("scale_embedding", false), "scale_embedding");
  require(config.boolean("tie_word_embeddings", true), "tie_word_embeddings");
}

EncoderGraph::EncoderGraph(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type)
    : graph(std::move(lookup), kComponent) {
  graph.begin_layer("encoder.stem");
  const Tensor patches = graph.input("spectrogram", NPL_F32, shape.stem_width());
  const auto convolve = [&](std::uint32_t tap) {
    return graph.linear(graph.slice(patches, tap * shape.patch_width(), shape.patch_width()), kStemModule, shape.width);
  };
  Tensor x = convolve(0);
  for (std::uint32_t tap = 1; tap < kTaps; ++tap) x = graph.concat(x, convolve(tap));
  x = graph.activation(NPL_GELU, x);
  x = graph.activation(NPL_GELU, graph.linear(x, kStridedModule, shape.width, true));
  x = add_positions(graph, x, "model.encoder", kFrames);

  const auto [layers, heads, hidden_width] = shape.encoder;
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    graph.begin_layer(fmt::format("encoder.{}", layer));
    const std::string prefix = fmt::format("model.encoder.layers.{}.", layer);
    x = self_attention(graph, x, prefix, graph.state(NPL_STATE_APPENDED, cache_type, heads, shape.width / heads),
                       false);
    x = feed_forward(graph, x, prefix, hidden_width);
  }
  output = graph.layer_norm(x, "model.encoder.layer_norm", kEpsilon);
}

cact::Builder memory_graph(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type) {
  cact::Builder graph(std::move(lookup), kComponent);
  graph.begin_layer("memory");
  const Tensor x = graph.input("encoded", NPL_F32, shape.width);
  const std::uint32_t heads = shape.decoder.heads;
  for (std::uint32_t layer = 0; layer < shape.decoder.layers; ++layer) {
    remember(graph, x, decoder_layer(layer) + "encoder_attn",
             graph.state(NPL_STATE_APPENDED, cache_type, heads, shape.width / heads));
  }
  return graph;
}

DecoderGraph::DecoderGraph(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type,
                           const Heads& aligned)
    : graph(std::move(lookup), kComponent) {
  constexpr const char* kTable = "model.decoder.embed_tokens";
  graph.begin_layer("embedding");
  Tensor x = graph.embedding(graph.input("ids", NPL_I32, 1), kTable, shape.vocabulary, shape.width);
  x = add_positions(graph, x, "model.decoder", shape.text_positions);

  const auto [layers, heads, hidden_width] = shape.decoder;
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    graph.begin_layer(std::to_string(layer));
    const std::string prefix = decoder_layer(layer);
    x = self_attention(graph, x, prefix, graph.state(NPL_STATE_APPENDED, cache_type, heads, shape.width / heads), true);

    memories.push_back(graph.state(NPL_STATE_READ_ONLY, cache_type, heads, shape.width / heads));
    Tensor h = graph.layer_norm(x, prefix + "encoder_attn_layer_norm", kEpsilon);
    h = attend(graph, graph.linear(h, prefix + "encoder_attn.q_proj", shape.width, true), memories.back(), false);
    std::vector<std::uint32_t> listed;
    for (const auto& [its_layer, head] : aligned) {
      if (its_layer == layer) listed.push_back(head);
    }
    if (!listed.empty()) outputs.push_back(graph.tap_probabilities(std::move(listed), kFrames));
    x = graph.add(x, graph.linear(h, prefix + "encoder_attn.out_proj", shape.width, true));
    x = feed_forward(graph, x, prefix, hidden_width);
  }

  graph.begin_layer("head");
  outputs[0] =
      graph.linear(graph.layer_norm(graph.pick(x), "model.decoder.layer_norm", kEpsilon), kTable, shape.vocabulary);
}

}  // namespace nopal::speech::whisper
