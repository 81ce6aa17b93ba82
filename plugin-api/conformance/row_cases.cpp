// The ops that work on float rows, with no matrix and no keys or values.
#include "plugin-api/conformance/comparison.h"

namespace nopal::conformance {
namespace {

using BuildOfWidth = std::function<void(Model&, std::uint32_t width)>;

Fill fill_scaled(float deviation, float mean = 0) {
  return [=](Random& random, std::uint32_t, std::span<float> row) {
    for (float& value : row) value = mean + deviation * random.normal();
  };
}

Comparison at_every_width(std::uint32_t op, const BuildOfWidth& build) {
  Comparison comparison{op};
  const auto add = [&](std::uint32_t width, const char* note, Schedule schedule) {
    comparison.trials.push_back({text("width ", width, note), [=](Model& m) { build(m, width); }, std::move(schedule)});
  };
  for (const std::uint32_t width : {1, 15, 16, 17, 31, 33, 100, 576, 1537}) add(width, "", steps_of({1, 2, 13}));
  add(19, "", every_token_count());
  add(33, ", several sequences", mixed_batches());
  return comparison;
}

Comparison rms_norm() {
  Comparison comparison = at_every_width(NPL_OP_RMS_NORM, [](Model& m, std::uint32_t width) {
    m.graph.rms_norm(m.input(width, fill_some_zeros), m.vector(width, 1, 0.3F), 1e-5F);
  });
  for (const std::uint32_t length : {1, 7, 16, 64, 100}) {
    // So large an epsilon shows whether it is used.
    const auto build = [=](Model& m) { m.graph.rms_norm(m.input(3 * length), m.vector(length, 1, 0.3F), 0.25F); };
    comparison.trials.push_back({text("3 runs of ", length), build, steps_of({1, 5})});
  }
  return comparison;
}

Comparison layer_norm() {
  const auto build = [](Model& m, std::uint32_t width, const Fill& fill, float epsilon) {
    const npl_weight gain = m.vector(width, 1, 0.3F), bias = m.vector(width);
    m.graph.layer_norm(m.input(width, fill), gain, bias, epsilon);
  };
  Comparison comparison = at_every_width(
      NPL_OP_LAYER_NORM, [=](Model& m, std::uint32_t width) { build(m, width, fill_some_zeros, 1e-5F); });
  comparison.trials.push_back({"a large epsilon", [=](Model& m) { build(m, 40, fill_normal, 0.25F); }, steps_of({5})});
  comparison.trials.push_back(
      {"a large mean", [=](Model& m) { build(m, 100, fill_scaled(1, 6), 1e-5F); }, steps_of({5})});
  return comparison;
}

Comparison affine(bool biased) {
  return at_every_width(NPL_OP_AFFINE, [=](Model& m, std::uint32_t width) {
    const npl_weight gain = m.vector(width), bias = m.vector(width);
    m.graph.affine(m.input(width), gain, biased ? &bias : nullptr);
  });
}

Comparison rotate(bool transposed) {
  Comparison comparison{NPL_OP_ROTATE};
  const auto add = [&](std::uint32_t order, std::uint32_t mixed, Schedule schedule) {
    const auto build = [=](Model& m) {
      m.graph.rotate(m.input(order * mixed), m.vector(order * mixed), m.matrix({NPL_F32}, mixed, mixed), transposed);
    };
    comparison.trials.push_back({text("order ", order, ", m = ", mixed), build, std::move(schedule)});
  };
  for (std::uint32_t order = 1; order <= 512; order *= 2) {
    for (const std::uint32_t mixed : {1, 3, 19}) add(order, mixed, steps_of({1, 2}));
  }
  for (std::uint32_t mixed = 2; mixed < 19; ++mixed) add(mixed % 2 == 0 ? 16 : 64, mixed, steps_of({3}));
  add(16, 3, every_token_count());
  return comparison;
}

Comparison rope() {
  Comparison comparison{NPL_OP_ROPE};
  const auto add = [&](std::uint32_t heads, std::uint32_t width, const Schedule& schedule) {
    const auto build = [=](Model& m) { m.graph.rope(m.input(heads * width), m.rope_frequencies(width)); };
    comparison.trials.push_back({text(heads, " heads of ", width), build, schedule});
  };
  Schedule far_and_near;
  for (const std::uint32_t position : {0, 1000, 8190, 99995}) far_and_near.push_back({{{0, position, 5, 5}}});
  for (const std::uint32_t width : {2, 4, 30, 32, 34, 64, 66, 128, 256}) add(1 + width % 5, width, far_and_near);
  add(2, 16, every_token_count());
  add(3, 64, mixed_batches());
  return comparison;
}

Comparison activation(std::uint32_t function, bool gated) {
  const auto build = [=](Model& m, std::uint32_t width, float deviation) {
    const kit::Tensor a = m.input(width, fill_scaled(deviation));
    m.graph.activation(function, a, gated ? m.input(width) : nullptr);
  };
  Comparison comparison = at_every_width(NPL_OP_ACTIVATION, [=](Model& m, std::uint32_t width) { build(m, width, 2); });
  comparison.trials.push_back({"inputs that overflow exp", [=](Model& m) { build(m, 100, 60); }, steps_of({9})});
  return comparison;
}

Comparison causal_conv(bool has_history) {
  return at_every_width(NPL_OP_CAUSAL_CONV, [=](Model& m, std::uint32_t width) {
    m.graph.causal_conv(m.input(width), m.matrix({NPL_F32}, 2 + width % 4, width), has_history);
  });
}

Comparison delta_rule() {
  Comparison comparison{NPL_OP_DELTA_RULE};
  const auto add = [&](npl_delta_rule shape, float deviation, Schedule schedule) {
    const auto build = [=](Model& m) {
      const kit::Tensor x =
          m.input(2 * shape.key_heads * shape.key_width + shape.heads * shape.value_width, fill_some_zeros);
      const npl_weight rates = m.vector(shape.heads, -2), biases = m.vector(shape.heads);
      m.graph.delta_rule(x, m.input(2 * shape.heads, fill_scaled(deviation)), rates, biases, shape);
    };
    comparison.trials.push_back(
        {text(shape.heads, " heads of ", shape.key_width, " by ", shape.value_width, ", gates of ", deviation), build,
         std::move(schedule)});
  };
  add({0, 1, 1, 1, 16}, 1, steps_of({1, 2, 13}));
  add({0, 6, 2, 19, 48}, 1, steps_of({1, 8, 1, 9, 7, 17}));
  add({0, 2, 2, 128, 128}, 1, steps_of({20, 1}));
  add({0, 2, 1, 16, 16}, 60, steps_of({1, 30}));
  add({0, 2, 1, 8, 16}, 1, every_token_count());
  add({0, 4, 2, 16, 32}, 1, mixed_batches());
  return comparison;
}

Comparison position_scale() {
  return at_every_width(NPL_OP_POSITION_SCALE, [](Model& m, std::uint32_t width) {
    m.graph.position_scale(m.input(width), m.vector(4), 1 + width % 5);
  });
}

Comparison route(bool sigmoid) {
  return at_every_width(NPL_OP_ROUTE, [=](Model& m, std::uint32_t width) {
    const npl_weight bias = m.vector(width, 0, 0.2F);
    m.graph.route(m.input(width), sigmoid ? &bias : nullptr,
                  {0, std::min(width, 1 + width % 7), sigmoid, width % 2, sigmoid ? 0.1F : 0});
  });
}

void build_expert_sum(Model& m, std::uint32_t width) {
  const kit::Tensor x = m.input(3 * width);
  m.graph.expert_sum(x, m.input(8, fill_routes), 3);
}

void build_rotated_runs(Model& m, std::uint32_t width) {
  m.graph.rotate(m.input((2 + width % 3) * 48), m.vector(48), m.matrix({NPL_F32}, 3, 3));
}

void build_clamp(Model& m, std::uint32_t width) { m.graph.clamp(m.input(width), m.floats(1, {-0.5F, 1.25F})); }

void build_rope_table(Model& m, std::uint32_t pairs) {
  const kit::Tensor x = m.input(3 * 2 * pairs);
  m.graph.rope_table(x, m.input(2 * pairs));
}

void build_repeat(Model& m, std::uint32_t width) { m.graph.repeat(m.input(1 + width % 7), width); }

// The taps may reach further than a step is long.
void build_centered_conv(Model& m, std::uint32_t width) {
  m.graph.centered_conv(m.input(width), m.matrix({NPL_F32}, 1 + 2 * (width % 5), width));
}

void build_slices(Model& m, std::uint32_t width) {
  const kit::Tensor x = m.input(width + 5);
  for (const std::uint32_t first : {0, 3, 5}) m.graph.slice(x, first, width);
}

void build_concat(Model& m, std::uint32_t width) {
  const kit::Tensor a = m.input(width);
  m.graph.concat(a, m.input(1 + width % 7));
  m.graph.concat(a, a);
}

void build_add(Model& m, std::uint32_t width) {
  const kit::Tensor a = m.input(width);
  m.graph.add(a, m.input(width));
}

void build_pick(Model& m, std::uint32_t width) { m.graph.pick(m.input(width)); }

}  // namespace

void add_row_cases(Cases& cases) {
  cases.push_back({"rms_norm", rms_norm()});
  cases.push_back({"layer_norm", layer_norm()});
  cases.push_back({"affine/plain", affine(false)});
  cases.push_back({"affine/biased", affine(true)});
  cases.push_back({"rotate/forward", rotate(false)});
  cases.push_back({"rotate/transposed", rotate(true)});
  cases.push_back({"rope", rope()});
  cases.push_back({"add", at_every_width(NPL_OP_ADD, build_add)});
  for (const auto& [name, function] :
       {std::pair("identity", NPL_IDENTITY), std::pair("silu", NPL_SILU), std::pair("gelu_tanh", NPL_GELU_TANH),
        std::pair("gelu", NPL_GELU), std::pair("relu", NPL_RELU), std::pair("sigmoid", NPL_SIGMOID),
        std::pair("tanh", NPL_TANH)}) {
    cases.push_back({text("activation/", name, "/plain"), activation(function, false)});
    cases.push_back({text("activation/", name, "/gated"), activation(function, true)});
  }
  cases.push_back({"pick", at_every_width(NPL_OP_PICK, build_pick)});
  cases.push_back({"causal_conv", causal_conv(false)});
  cases.push_back({"causal_conv/history", causal_conv(true)});
  cases.push_back({"centered_conv", at_every_width(NPL_OP_CENTERED_CONV, build_centered_conv)});
  cases.push_back({"slice", at_every_width(NPL_OP_SLICE, build_slices)});
  cases.push_back({"concat", at_every_width(NPL_OP_CONCAT, build_concat)});
  cases.push_back({"rotate/runs", at_every_width(NPL_OP_ROTATE, build_rotated_runs)});
  cases.push_back({"delta_rule", delta_rule()});
  cases.push_back({"clamp", at_every_width(NPL_OP_CLAMP, build_clamp)});
  cases.push_back({"rope_table", at_every_width(NPL_OP_ROPE_TABLE, build_rope_table)});
  cases.push_back({"repeat", at_every_width(NPL_OP_REPEAT, build_repeat)});
  cases.push_back({"position_scale", position_scale()});
  cases.push_back({"route/softmax", route(false)});
  cases.push_back({"route/sigmoid", route(true)});
  cases.push_back({"expert_sum", at_every_width(NPL_OP_EXPERT_SUM, build_expert_sum)});
}

}  // namespace nopal::conformance
