#include "models/vision/networks.h"

#include <cmath>

#include "models/cact/builder.h"

namespace nopal::vision {
namespace {

using kit::Tensor;

Tensor embed_patches(const Family& family, cact::Builder& graph) {
  graph.begin_layer("vision.stem");
  const Tensor x =
      graph.linear(graph.input("pixels", NPL_F32, family.patch_values()), kPatchModule, family.width, true);
  const std::uint32_t count = family.position_side * family.position_side;
  if (family.positions == Positions::kResized) {
    return graph.add(x, graph.linear(graph.input("positions", NPL_F32, count), kPositionModule, family.width));
  }
  return graph.add(x, graph.embedding(graph.input("positions", NPL_I32, 1), kPositionModule, count, family.width));
}

}  // namespace

Tensor Family::encode(cact::Builder& graph, std::uint32_t cache_type) const {
  const std::uint32_t head_width = width / heads;
  Tensor x = embed_patches(*this, graph);
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    graph.begin_layer(fmt::format("vision.{}", layer));
    const std::string prefix = fmt::format("encoder.layers.{}.", layer);
    const auto linear = [&](Tensor input, const char* module, std::uint32_t rows) {
      return graph.linear(input, prefix + module, rows, true);
    };
    const npl_state* cache =
        graph.state(NPL_STATE_APPENDED, head_width % 4 == 0 ? cache_type : std::uint32_t{NPL_F16}, heads, head_width);

    Tensor h = graph.layer_norm(x, prefix + "layer_norm1", epsilon);
    const Tensor q = linear(h, "self_attn.q_proj", width);
    const Tensor k = linear(h, "self_attn.k_proj", width);
    graph.store_kv(k, linear(h, "self_attn.v_proj", width), cache);
    h = graph.attention(q, cache, 1 / std::sqrt(static_cast<float>(head_width)), false);
    x = graph.add(x, linear(h, "self_attn.out_proj", width));

    h = linear(graph.layer_norm(x, prefix + "layer_norm2", epsilon), "mlp.fc1", hidden_width);
    x = graph.add(x, linear(graph.activation(activation, h), "mlp.fc2", width));
  }
  return graph.layer_norm(x, "post_layernorm", epsilon);
}

Networks::Networks(const Family& family, const cact::TensorLookup& lookup, std::uint32_t cache_type)
    : encoder(lookup, kComponent), projector(lookup, kComponent) {
  try {
    encoded = family.encode(encoder, cache_type);
    projector.begin_layer("vision.projector");
    const std::uint32_t merged_width = family.merge * family.merge * family.width;
    projected = family.project(projector, projector.input("encoded", NPL_F32, merged_width));
  } catch (const kit::ShapeError& error) {
    cact::fail_misfit(error);
  }
}

}  // namespace nopal::vision
