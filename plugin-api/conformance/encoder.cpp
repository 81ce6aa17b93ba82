#include "plugin-api/conformance/encoder.h"

namespace nopal::conformance {

void Encoder::operator()(Model& m) const {
  using kit::Tensor;
  constexpr std::uint32_t kWidth = 16, kHidden = 40;
  kit::Graph& g = m.graph;
  const auto project = [&](Tensor x, std::uint32_t rows) {
    const npl_weight bias = m.vector(rows, 0, 0.2F);
    return g.matmul(x, m.matrix(format, rows, x->width), &bias);
  };
  const auto norm = [&](Tensor x) {
    const npl_weight gain = m.vector(x->width, 1, 0.1F);
    return g.layer_norm(x, gain, m.vector(x->width, 0, 0.1F), 1e-5F);
  };

  Tensor x = m.input(kWidth);
  const Tensor input = norm(x), queries = project(input, kWidth), both = project(input, 2 * kWidth);
  const npl_state* state = g.state(NPL_STATE_APPENDED, format.type == NPL_F16 ? NPL_F16 : NPL_I8, 1, kWidth);
  const Tensor keys = g.slice(both, 0, kWidth);
  g.store_kv(keys, g.slice(both, kWidth, kWidth), state);
  const Tensor attended = g.attention(queries, state, 0.25F, false);
  x = m.tap(g.add(x, project(g.concat(attended, project(input, 3)), kWidth)));

  const Tensor hidden = g.activation(NPL_GELU, project(norm(x), kHidden));
  const Tensor mixed = g.centered_conv(hidden, m.matrix({NPL_F32}, 5, kHidden));
  x = g.add(x, project(g.affine(mixed, m.vector(kHidden, 1, 0.1F)), kWidth));
  project(g.pick(x), 7);
}

Schedule whole_sequences() {
  return {{{{0, 0, 100, 1}, {1, 0, 1, 1}, {2, 0, 61, 0}, {3, 0, 47, 47}, {4, 0, 50, 2}, {5, 0, 65, 1}, {6, 0, 67, 1}}}};
}

}  // namespace nopal::conformance
