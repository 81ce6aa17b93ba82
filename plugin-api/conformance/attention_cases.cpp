// The ops on keys and values: store_kv and both kinds of attention.
#include <algorithm>
#include <cmath>

#include "plugin-api/conformance/comparison.h"

namespace nopal::conformance {
namespace {

struct Attention {
  void operator()(Model& m) const {
    const npl_state* state = m.graph.state(kind, type, heads, width, window);
    if (kind != NPL_STATE_READ_ONLY) {
      const kit::Tensor keys = m.input(heads * width, fill);
      m.graph.store_kv(keys, m.input(heads * width, fill_values), state);
    }
    if (group == 0) return;
    const kit::Tensor queries = m.input(heads * group * width, fill);
    const auto wanted = [&](kit::Tensor x) { return picked ? m.graph.pick(x) : x; };
    const float scale = sharpness / std::sqrt(width);
    if (biases > 0) {
      const kit::Tensor by_distance = wanted(m.input(heads * group * biases));
      const npl_weight limit = m.floats(1, {cap});
      m.graph.relative_attention(wanted(queries), by_distance, state, scale, causal, cap > 0 ? &limit : nullptr);
      return;
    }
    m.graph.attention(wanted(queries), state, scale, causal);
    if (tapped_positions > 0) m.graph.tap_probabilities({heads * group - 1, 0, heads * group - 1}, tapped_positions);
  }

  Trial on(Schedule schedule) const {
    return {text(heads, " heads of ", width, " in groups of ", group, window > 0 ? text(", window ", window) : "",
                 biases > 0 ? text(", ", biases, " biases") : "", cap > 0 ? ", capped" : "", ", context ",
                 limits_of(schedule).context),
            *this, std::move(schedule)};
  }

  std::uint32_t type;
  std::uint32_t heads = 2;
  std::uint32_t group = 2;  // 0 only stores
  std::uint32_t width = 32;
  std::uint32_t kind = NPL_STATE_APPENDED;
  std::uint32_t window = 0;
  bool causal = true;
  bool picked = false;
  std::uint32_t tapped_positions = 0;
  std::uint32_t biases = 0;  // for each head
  float cap = 0;
  float sharpness = 1;
  Fill fill = fill_normal;  // of queries and keys
  Fill fill_values = fill_normal;
};

using Trials = std::vector<Trial>;

// A token, then a few, across each of these boundaries.
Schedule across(std::initializer_list<std::uint32_t> boundaries) {
  Schedule schedule;
  for (const std::uint32_t boundary : boundaries) {
    for (const Step& step : steps_of({1, 1, 1}, boundary - 2)) schedule.push_back(step);
    schedule.push_back({{{0, boundary - 3, 7, 7}}});
  }
  return schedule;
}

Trials stores(std::uint32_t type) {
  Trials trials;
  for (const std::uint32_t width : {4, 12, 16, 36, 64, 100, 256}) {
    trials.push_back(Attention{type, 1 + width % 3, 0, width}.on(steps_of({1, 2, 5, 3}, 58)));
  }
  trials.push_back(Attention{.type = type, .group = 0, .fill = fill_some_zeros}.on(every_token_count()));
  trials.push_back(Attention{type, 2, 0, 16, NPL_STATE_RING, 20}.on(steps_of({33, 33, 1, 33, 33, 1})));
  return trials;
}

Trials shapes(std::uint32_t type) {
  Trials trials;
  for (const std::uint32_t width : {4, 8, 12, 16, 20, 36, 48, 64, 80, 96, 100, 128, 256}) {
    trials.push_back(Attention{type, 1 + width % 3 % 2, 2, width}.on(steps_of({1, 6, 1}, 61)));
  }
  for (std::uint32_t group = 1; group <= 8; ++group) {
    trials.push_back(Attention{type, 1 + group % 3, group, 16}.on(steps_of({1, 1, 2, 13, 1})));
  }
  if (type == NPL_F16) trials.push_back(Attention{type, 2, 2, 17}.on(steps_of({1, 6, 1}, 61)));
  return trials;
}

Trials depths(std::uint32_t type) {
  return {Attention{type, 1, 1, 16}.on(every_token_count()), Attention{type, 1, 3, 64}.on(across({64, 128, 256})),
          Attention{type, 2, 1, 16}.on(across({512, 1024})), Attention{type, 1, 2, 32}.on(steps_of({17, 1}, 1085)),
          Attention{type}.on(mixed_batches())};
}

Trials rings(std::uint32_t type) {
  Trials trials;
  for (const std::uint32_t window : {1, 5, 47, 64, 100}) {
    trials.push_back(Attention{type, 1, 2, 16, NPL_STATE_RING, window}.on(steps_of({1, 17, 17, 17, 1, 17, 2})));
    trials.push_back(Attention{type, 2, 1, 16, NPL_STATE_RING, window}.on(across({192, 768})));
  }
  trials.push_back(Attention{type, 1, 2, 64, NPL_STATE_RING, 300}.on(steps_of({1, 9, 1}, 955)));
  trials.push_back(Attention{type, 2, 2, 16, NPL_STATE_RING, 9}.on(mixed_batches()));
  return trials;
}

Trials read_only(std::uint32_t type) {
  const Attention attention{.type = type, .kind = NPL_STATE_READ_ONLY, .causal = false};
  Trials trials{attention.on(mixed_batches()), attention.on(steps_of({1}))};
  for (const std::uint32_t length : {7, 63, 64, 65, 300}) {
    // The state is as long as the context, so the first query sees far beyond its own position.
    trials.push_back(attention.on({{{{0, 0, 1, 1}}}, {{{0, length - 5, 5, 5}}}}));
  }
  return trials;
}

Trials non_causal(std::uint32_t type) {
  const Attention attention{.type = type, .heads = 1, .width = 16, .causal = false};
  return {attention.on(steps_of({1, 14, 65})), attention.on(steps_of({17}, 250)), attention.on(mixed_batches()),
          Attention{.type = type, .width = 80, .causal = false, .picked = true}.on({{{{0, 0, 9, 5}, {1, 0, 20, 2}}}})};
}

// As in an encoder: more queries than a block holds, over distributions from flat to one peak.
Trials long_steps(std::uint32_t type) {
  Attention attention{.type = type, .heads = 1, .group = 1, .width = 16, .causal = false};
  Trials trials{attention.on({{{{0, 0, 120, 120}, {1, 0, 19, 19}}}})};
  for (const float sharpness : {0.0F, 1.0F, -12.0F}) {
    attention.sharpness = sharpness;
    trials.push_back(attention.on(steps_of({19}, 1481)));
  }
  return trials;
}

Trials wanted_rows(std::uint32_t type) {
  const Attention attention{.type = type, .picked = true};
  return {attention.on(mixed_batches()), attention.on({{{{0, 0, 65, 0}}}, {{{0, 65, 33, 1}}}, {{{0, 250, 14, 9}}}})};
}

Trials probabilities(std::uint32_t type) {
  return {Attention{.type = type, .tapped_positions = 33}.on(steps_of({1, 14, 33})),
          Attention{.type = type, .tapped_positions = 300}.on(across({256})),
          Attention{.type = type, .picked = true, .tapped_positions = 70}.on(mixed_batches()),
          Attention{.type = type, .kind = NPL_STATE_RING, .window = 9, .tapped_positions = 100}.on(across({64})),
          Attention{.type = type, .kind = NPL_STATE_READ_ONLY, .causal = false, .tapped_positions = 100}.on(
              mixed_batches()),
          Attention{.type = type, .group = 1, .kind = NPL_STATE_READ_ONLY, .causal = false, .tapped_positions = 600}.on(
              steps_of({1, 3}, 596))};
}

// The biases reach nowhere, less far than the sequence, and beyond it.
Trials relative(std::uint32_t type) {
  Trials trials;
  for (const std::uint32_t biases : {1, 7, 41, 601}) {
    Attention attention{.type = type, .width = 16, .causal = false, .biases = biases};
    trials.push_back(attention.on(steps_of({1, 33})));
    trials.push_back(attention.on(steps_of({1, 17}, 250)));
    attention.causal = true;
    trials.push_back(attention.on(steps_of({1, 5}, 254)));
  }
  trials.push_back(Attention{.type = type, .causal = false, .picked = true, .biases = 9}.on(mixed_batches()));
  trials.push_back(Attention{.type = type, .kind = NPL_STATE_RING, .window = 20, .biases = 9}.on(across({64})));
  trials.push_back(
      Attention{.type = type, .kind = NPL_STATE_RING, .window = 12, .biases = 23, .cap = 1.5F}.on(across({64})));
  trials.push_back(
      Attention{.type = type, .kind = NPL_STATE_READ_ONLY, .causal = false, .biases = 9}.on(mixed_batches()));
  return trials;
}

// Rows of zeros have no int8 scale, and scores of 128 overflow a softmax that does not subtract the largest.
Trials extremes(std::uint32_t type) {
  const Fill ones = [](Random&, std::uint32_t, std::span<float> row) { std::fill(row.begin(), row.end(), 1.0F); };
  const Schedule schedule = steps_of({1, 1, 17, 1});
  Trials trials;
  for (const bool causal : {true, false}) {
    trials.push_back(
        Attention{.type = type, .causal = causal, .fill = fill_some_zeros, .fill_values = fill_some_zeros}.on(
            schedule));
    trials.push_back(
        Attention{.type = type, .width = 64, .causal = causal, .sharpness = 16, .fill = ones}.on(schedule));
    trials.push_back(
        Attention{.type = type, .width = 16, .causal = causal, .sharpness = -32, .fill = ones}.on(schedule));
  }
  return trials;
}

// The plugin and the reference take turns, so each reads what the other wrote.
Trials handover(std::uint32_t type) {
  Trials trials;
  for (const std::size_t turn : {0, 1}) {
    Schedule schedule = steps_of({33, 1, 2, 33, 1, 1});
    for (std::size_t i = 0; i < schedule.size(); ++i) schedule[i].on_reference = i % 2 == turn;
    trials.push_back(Attention{type}.on(schedule));
    trials.push_back(Attention{.type = type, .kind = NPL_STATE_RING, .window = 20}.on(schedule));
  }
  return trials;
}

}  // namespace

void add_attention_cases(Cases& cases) {
  constexpr std::pair<const char*, Trials (*)(std::uint32_t)> kAspects[] = {
      {"shapes", shapes},           {"depths", depths},         {"ring", rings},
      {"read-only", read_only},     {"non-causal", non_causal}, {"long-steps", long_steps},
      {"wanted-rows", wanted_rows}, {"extremes", extremes},     {"probabilities", probabilities},
      {"handover", handover}};
  for (const auto& [name, type] : {std::pair("int8", NPL_I8), std::pair("f16", NPL_F16)}) {
    cases.push_back({text("store_kv/", name), Comparison{NPL_OP_STORE_KV, stores(type)}});
    for (const auto& [aspect, trials] : kAspects) {
      cases.push_back({text("attention/", name, "/", aspect), Comparison{NPL_OP_ATTENTION, trials(type)}});
    }
    cases.push_back({text("relative_attention/", name), Comparison{NPL_OP_RELATIVE_ATTENTION, relative(type)}});
  }
}

}  // namespace nopal::conformance
