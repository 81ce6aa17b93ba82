#include "models/embedding/bert.h"

#include <cmath>

#include "models/embedding/decoder.h"
#include "support/json.h"

namespace nopal::embedding {
namespace {

using kit::Tensor;

bool names_roberta(const std::string& type) {
  return type == "roberta" || type == "xlm-roberta" || type == "camembert";
}

std::uint32_t activation_named(const std::string& name) {
  if (name == "gelu") return NPL_GELU;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return NPL_GELU_TANH;
  if (name == "relu") return NPL_RELU;
  fail(ErrorKind::kUnsupported, "the activation \"{:.80}\" is not supported in a BERT model", name);
}

}  // namespace

bool is_bert(const std::string& model_type) {
  return model_type == "bert" || model_type == "distilbert" || model_type == "mpnet" || names_roberta(model_type);
}

Shape::Shape(const Json& config) {
  const JsonFields fields(config, "the model's configuration");
  const std::string type = fields.string("model_type");
  if (is_decoder(type)) {
    decoder = read_decoder(config);
    width = decoder->width;
    vocabulary = decoder->vocabulary;
    positions = decoder->context;
    return;
  }
  if (!is_bert(type)) fail(ErrorKind::kUnsupported, "\"{:.80}\" is not a family of embedding models", type);
  const bool is_distilled = type == "distilbert";
  const char* heads_key = is_distilled ? "n_heads" : "num_attention_heads";
  layers = fields.integer(is_distilled ? "n_layers" : "num_hidden_layers", 1, 1024);
  width = fields.integer(is_distilled ? "dim" : "hidden_size", 1, 1 << 14);
  hidden_width = fields.integer(is_distilled ? "hidden_dim" : "intermediate_size", 1, 1 << 16);
  heads = fields.integer(heads_key, 1, width);
  vocabulary = fields.integer("vocab_size", 1, 1 << 24);
  positions = fields.integer("max_position_embeddings", 8, 1 << 15, 512);
  activation = activation_named(fields.string(is_distilled ? "activation" : "hidden_act", "gelu"));
  epsilon = fields.number("layer_norm_eps", 0, 1, 1e-12);
  has_relative_bias = type == "mpnet";
  if (!is_distilled && !has_relative_bias) token_types = fields.integer("type_vocab_size", 1, 1024, 2);
  // These count their positions from after the padding token's id.
  if (has_relative_bias) first_position = 2;
  is_roberta = names_roberta(type);
  if (is_roberta) first_position = 1 + fields.integer("pad_token_id", 0, positions - 5, 1);

  if (width % heads != 0) fields.reject(heads_key, "a divisor of the width");
  if (fields.boolean("is_decoder", false))
    fail(ErrorKind::kUnsupported, "a BERT model with is_decoder is not supported");
  if (const std::string kind = fields.string("position_embedding_type", "absolute"); kind != "absolute") {
    fail(ErrorKind::kUnsupported, "position_embedding_type \"{:.80}\" is not supported in a BERT model", kind);
  }
}

Network::Network(const Shape& shape, cact::TensorLookup lookup, std::uint32_t cache_type,
                 const std::string& component) try
    : graph(std::move(lookup), component),
      ids(graph.input("ids", NPL_I32, 1)),
      positions(graph.input("positions", NPL_I32, 1)),
      types(graph.input("types", NPL_I32, 1)) {
  if (shape.decoder) {
    // Such keys have outliers, and nothing has measured the scales that an int8 cache would need.
    rows = shape.decoder->build(graph, ids, NPL_F16);
    return;
  }
  const std::uint32_t width = shape.width, head_width = width / shape.heads;
  const float scale = 1 / std::sqrt(static_cast<float>(head_width));

  graph.begin_layer("embedding");
  Tensor x = graph.embedding(ids, "embeddings.word_embeddings", shape.vocabulary, width);
  x = graph.add(x, graph.embedding(positions, "embeddings.position_embeddings", shape.positions, width));
  if (shape.token_types > 0) {
    x = graph.add(x, graph.embedding(types, "embeddings.token_type_embeddings", shape.token_types, width));
  }
  x = graph.layer_norm(x, "embeddings.LayerNorm", shape.epsilon);
  const Tensor biases =
      shape.has_relative_bias ? graph.embedding(types, kRelativeBias, 1, shape.heads * (2 * kFarthest + 1)) : nullptr;

  for (std::uint32_t layer = 0; layer < shape.layers; ++layer) {
    graph.begin_layer(fmt::format("encoder.{}", layer));
    const std::string prefix = fmt::format("encoder.layer.{}.", layer);
    const npl_state* cache = graph.state(NPL_STATE_APPENDED, head_width % 4 == 0 ? cache_type : std::uint32_t{NPL_F16},
                                         shape.heads, head_width);

    const Tensor q = graph.linear(x, prefix + "attention.self.query", width, true);
    const Tensor k = graph.linear(x, prefix + "attention.self.key", width, true);
    const Tensor v = graph.linear(x, prefix + "attention.self.value", width, true);
    graph.store_kv(k, v, cache);
    Tensor h = biases != nullptr ? graph.relative_attention(q, biases, cache, scale, false)
                                 : graph.attention(q, cache, scale, false);
    x = graph.add(x, graph.linear(h, prefix + "attention.output.dense", width, true));
    x = graph.layer_norm(x, prefix + "attention.output.LayerNorm", shape.epsilon);

    h = graph.activation(shape.activation, graph.linear(x, prefix + "intermediate.dense", shape.hidden_width, true));
    x = graph.add(x, graph.linear(h, prefix + "output.dense", width, true));
    x = graph.layer_norm(x, prefix + "output.LayerNorm", shape.epsilon);
  }
  rows = x;
} catch (const kit::ShapeError& error) {
  cact::fail_misfit(error);
}

}  // namespace nopal::embedding
