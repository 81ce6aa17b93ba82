#include "models/language/families/gemma4_assistant.h"

#include <cmath>

#include "models/language/families/configuration.h"
#include "models/language/families/kv_cache.h"
#include "plugin-api/kit/layout.h"

namespace nopal::language {
namespace {

// Names that start with this are looked up in the target's file.
constexpr std::string_view kTargetPrefix = "assistant/target/";

cact::TensorLookup in_both_files(const cact::TensorLookup& own, const AssistantTarget* target) {
  if (target == nullptr) return own;
  return [own, theirs = target->lookup](const std::string& name) {
    return name.starts_with(kTargetPrefix) ? theirs(fmt::format("{}/{}", kComponent, name.substr(kTargetPrefix.size())))
                                           : own(name);
  };
}

class AssistantLayers {
 public:
  AssistantLayers(const Gemma& text, const AssistantTarget* target, AssistantNetwork& network)
      : text_(text), target_(target), network_(network), graph_(network.graph) {}

  kit::Tensor add(kit::Tensor x, std::uint32_t layer) {
    graph_.begin_layer(std::to_string(layer));
    prefix_ = fmt::format("model.layers.{}.", layer);
    x = graph_.add(x, norm(attend(norm(x, "input_layernorm"), text_.attention(layer)), "post_attention_layernorm"));
    const kit::Tensor input = norm(x, "pre_feedforward_layernorm");
    const kit::Tensor gate = graph_.linear(input, prefix_ + "mlp.gate_proj", text_.hidden_width());
    const kit::Tensor up = graph_.linear(input, prefix_ + "mlp.up_proj", text_.hidden_width());
    const kit::Tensor update =
        graph_.linear(graph_.activation(NPL_GELU_TANH, gate, up), prefix_ + "mlp.down_proj", x->width);
    x = graph_.add(x, norm(update, "post_feedforward_layernorm"));
    return graph_.affine(x, graph_.floats(prefix_ + "layer_scalar", 1, x->width));
  }

 private:
  struct Cache {
    const npl_state* state = nullptr;
    const npl_weight* key_scales = nullptr;
  };

  kit::Tensor norm(kit::Tensor x, const char* module) { return graph_.norm(x, prefix_ + module, text_.epsilon); }

  kit::Tensor attend(kit::Tensor x, const Attention& attention) {
    Cache& cache = caches_[attention.window > 0];
    if (cache.state == nullptr) cache = find_cache(attention);
    kit::Tensor q =
        graph_.linear(x, prefix_ + "self_attn.q_proj", attention.heads * attention.head_width, attention.input_bias);
    q = graph_.rms_norm(q, graph_.floats(prefix_ + "self_attn.q_norm.weight", 1, attention.head_width), text_.epsilon);
    const kit::Tensor table = graph_.input(prefix_ + "angles", NPL_F32, attention.head_width);
    network_.angles.push_back({table, &attention.frequencies});
    q = graph_.rope_table(q, table);
    if (cache.key_scales != nullptr)
      q = graph_.affine(
          q, graph_.constant(prefix_ + "query_scales", query_scales(*cache.key_scales, *cache.state, q->width)));
    return graph_.linear(graph_.attention(q, cache.state, attention.scale), prefix_ + "self_attn.o_proj", x->width,
                         attention.output_bias);
  }

  // The target's last cache of the same kind.
  Cache find_cache(const Attention& attention) {
    const std::uint32_t kind = attention.window > 0 ? NPL_STATE_RING : NPL_STATE_APPENDED;
    if (target_ == nullptr)
      return {graph_.state(kind, NPL_F16, attention.kv_heads, attention.head_width, attention.window)};
    const std::span ops = target_->graph.ops();
    const auto store = std::find_if(ops.rbegin(), ops.rend(),
                                    [&](kit::Op op) { return op->kind == NPL_OP_STORE_KV && op->state->kind == kind; });
    const npl_state* theirs = store != ops.rend() ? (*store)->state : nullptr;
    if (theirs == nullptr || theirs->heads != attention.kv_heads || theirs->width != attention.head_width)
      fail(ErrorKind::kInvalidArgument, "the assistant was made for another model, whose KV cache has another shape");
    network_.target_caches.push_back(theirs->id);
    const std::string scales = "target/" + key_scales_name((*store)->layer);
    return {graph_.state(kind, theirs->type, theirs->heads, theirs->width, theirs->window),
            graph_.has(scales) ? &graph_.floats(scales, 1, theirs->heads * theirs->width) : nullptr};
  }

  const Gemma& text_;
  const AssistantTarget* target_;
  AssistantNetwork& network_;
  cact::Builder& graph_;
  std::string prefix_;
  std::array<Cache, 2> caches_;  // by whether it slides
};

}  // namespace

AssistantShape::AssistantShape(const Json& config) {
  const JsonFields fields(config, "the assistant's configuration", ErrorKind::kUnsupported);
  Json text_settings = fields.at("text_config");
  if (!text_settings.is_object()) fields.reject("text_config", "an object");
  // All its layers share the target's caches, which the family's own reader would refuse.
  text_settings.update({{"model_type", "gemma4_text"},
                        {"num_kv_shared_layers", 0},
                        {"hidden_size_per_layer_input", 0},
                        {"architectures", nullptr}});
  text = std::static_pointer_cast<const Gemma>(std::shared_ptr<const Family>(read_family(text_settings)));
  require_one_of(fields, "tie_word_embeddings", {true});
  target_width = fields.integer("backbone_hidden_size", 1, 1 << 16, 1536);
  if (!fields.boolean("use_ordered_embeddings", false)) return;
  clusters = fields.integer("num_centroids", 1, text->vocabulary, 2048);
  scored_clusters = fields.integer("centroid_intermediate_top_k", 1, clusters, 32);
  if (text->vocabulary % (clusters * kit::kPanelRows) != 0 || scored_clusters > clusters)
    fields.reject("num_centroids", "such that each has a multiple of 16 tokens, and no fewer than are scored");
}

AssistantNetwork::AssistantNetwork(const AssistantShape& shape, const cact::TensorLookup& lookup,
                                   const AssistantTarget* target)
    : graph(in_both_files(lookup, target), kAssistantComponent) {
  const Gemma& text = *shape.text;
  try {
    graph.begin_layer("embedding");
    token = graph.input("token", NPL_I32, 1);
    state = graph.input("state", NPL_F32, shape.target_width);
    kit::Tensor x = target != nullptr
                        ? graph.embedding(token, "target/model.embed_tokens", text.vocabulary, shape.target_width)
                        : state;
    x = graph.affine(x,
                     graph.constant("embedding scale", std::vector(x->width, std::sqrt(static_cast<float>(x->width)))));
    x = graph.linear(graph.concat(x, state), "pre_projection", text.width);

    AssistantLayers layers(text, target, *this);
    for (std::uint32_t layer = 0; layer < text.layers; ++layer) x = layers.add(x, layer);

    graph.begin_layer("head");
    x = graph.norm(x, "model.norm", text.epsilon);
    next_state = graph.linear(x, "post_projection", shape.target_width);
    if (shape.clusters == 0) {
      logits = graph.linear(x, "model.embed_tokens", text.vocabulary);
      return;
    }
    routes = graph.route(graph.linear(x, "masked_embedding.centroids", shape.clusters), nullptr,
                         {.count = shape.scored_clusters});
    logits =
        graph.expert_linear(x, routes, "clusters", shape.scored_clusters, text.vocabulary / shape.clusters, text.width);
  } catch (const kit::ShapeError& error) {
    cact::fail_misfit(error);
  }
}

}  // namespace nopal::language
