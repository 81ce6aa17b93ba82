// The ops that read a matrix of any format: matmul, expert_matmul and embed.
#include "plugin-api/conformance/comparison.h"

namespace nopal::conformance {
namespace {

struct Shape {
  std::uint32_t rows;
  std::uint32_t columns;
};

constexpr Shape kShapes[] = {{1, 1},    {15, 17}, {16, 32}, {17, 15},  {31, 33},  {33, 31},  {100, 16},
                             {48, 100}, {1, 100}, {100, 1}, {65, 576}, {576, 64}, {20, 1100}};
constexpr Levels kModelLevels[] = {Levels::kOdd, Levels::kConsecutive, Levels::kWide};

// Any scale that maps the row's largest magnitude to 127 keeps these exactly.
void fill_small_integers(Random& random, std::uint32_t position, std::span<float> row) {
  for (float& value : row) value = static_cast<float>(random.below(63)) - 31;
  row[random.below(row.size())] = position % 2 == 0 ? 127 : -127;
}

// All equal, alternating or one-hot, of either sign.
void fill_extremes(Random& random, std::uint32_t position, std::span<float> row) {
  const float sign = position % 2 == 0 ? 1 : -1;
  const std::size_t pattern = position / 2 % 3, hot = random.below(row.size());
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = pattern == 0 ? sign : pattern == 1 ? (i % 2 == 0 ? sign : -sign) : i == hot ? sign : 0;
  }
}

std::string describe(Format format, Shape shape) {
  constexpr const char* kLevelNames[] = {", consecutive levels", ", odd levels", ", wide levels", ", arbitrary levels"};
  const bool has_levels = kit::is_quantized(format.type) && format.bits < 8;
  return text(format.name(), ", ", shape.rows, " by ", shape.columns,
              has_levels ? kLevelNames[static_cast<int>(format.levels)] : "");
}

Trial matmul_trial(Format format, Shape shape, bool biased, const Fill& fill, Schedule schedule) {
  const auto build = [=](Model& m) {
    const npl_weight bias = m.vector(shape.rows);
    m.graph.matmul(m.input(shape.columns, fill), m.matrix(format, shape.rows, shape.columns), biased ? &bias : nullptr);
  };
  return {describe(format, shape) + (biased ? ", with bias" : ""), build, std::move(schedule)};
}

std::vector<Trial> matmul_trials(Format format, const Fill& fill) {
  std::vector<Trial> trials{matmul_trial(format, {83, 70}, true, fill, every_token_count()),
                            matmul_trial(format, {17, 40}, false, fill, steps_of({300}))};
  for (const Shape shape : kShapes) {
    format.levels = kModelLevels[trials.size() % 3];
    trials.push_back(matmul_trial(format, shape, trials.size() % 2 == 0, fill, steps_of({1, 3, 17})));
  }
  return trials;
}

std::vector<Trial> overflow_trials(Format format) {
  std::vector<Trial> trials;
  for (const std::uint32_t columns : {32, 577, 8192}) {
    format.levels = kModelLevels[(trials.size() + 1) % 3];
    const auto build = [=](Model& m) {
      m.graph.matmul(m.input(columns, fill_extremes), m.extreme_matrix(format, 17, columns));
    };
    trials.push_back({describe(format, {17, columns}), build, steps_of({1, 1, 1, 1, 1, 1, 17})});
  }
  return trials;
}

std::vector<Trial> expert_trials(Format format) {
  const auto trial = [=](Shape shape, bool by_slot, Schedule schedule) {
    const auto build = [=](Model& m) {
      constexpr std::uint32_t kExperts = 7, kSlots = 3;
      const kit::Tensor x = m.input((by_slot ? kSlots : 1) * shape.columns), routes = m.input(kExperts, fill_routes);
      for (int i = 0; i < 2; ++i)
        m.graph.expert_matmul(x, routes, m.matrix(format, kExperts * shape.rows, shape.columns), kSlots);
    };
    return Trial{describe(format, shape) + (by_slot ? ", an input for each slot" : ""), build, std::move(schedule)};
  };
  return {trial({16, 33}, false, steps_of({1, 2, 70})), trial({144, 64}, true, steps_of({1, 9})),
          trial({32, 17}, true, mixed_batches())};
}

Trial embed_trial(Format format, Shape shape) {
  const auto build = [=](Model& m) { m.graph.embed(m.ids(shape.rows), m.matrix(format, shape.rows, shape.columns)); };
  return {describe(format, shape), build, steps_of({1, 2, 33})};
}

std::vector<Trial> embed_trials(Format format) {
  std::vector<Trial> trials;
  for (const Shape shape : {Shape{1, 1}, {15, 17}, {16, 32}, {33, 31}, {100, 100}, {17, 576}}) {
    format.levels = kModelLevels[trials.size() % 3];
    trials.push_back(embed_trial(format, shape));
  }
  return trials;
}

}  // namespace

void add_matrix_cases(Cases& cases) {
  Comparison zeros{NPL_OP_MATMUL}, arbitrary_matmul{NPL_OP_MATMUL, {}, true}, arbitrary_embed{NPL_OP_EMBED, {}, true};
  for (const Format format : all_formats()) {
    const std::string matmul = "matmul/" + format.name();
    cases.push_back({"embed/" + format.name(), Comparison{NPL_OP_EMBED, embed_trials(format), true}});
    cases.push_back({matmul + "/random", Comparison{NPL_OP_MATMUL, matmul_trials(format, fill_normal)}});
    cases.push_back({"experts/" + format.name(), Comparison{NPL_OP_EXPERT_MATMUL, expert_trials(format)}});
    zeros.trials.push_back(matmul_trial(format, {33, 100}, format.bits % 2 == 1, fill_some_zeros, steps_of({1, 17})));
    if (!kit::has_codes(format.type)) continue;
    cases.push_back({matmul + "/overflow", Comparison{NPL_OP_MATMUL, overflow_trials(format)}});
    if (!kit::is_quantized(format.type)) continue;
    cases.push_back({matmul + "/exact", Comparison{NPL_OP_MATMUL, matmul_trials(format, fill_small_integers), true}});
    if (format.bits == 8) continue;
    const Format arbitrary = codebook_format(format.bits, Levels::kArbitrary);
    arbitrary_matmul.trials.push_back(
        matmul_trial(arbitrary, {33, 100}, false, fill_small_integers, steps_of({1, 17})));
    arbitrary_embed.trials.push_back(embed_trial(arbitrary, {33, 100}));
  }
  cases.push_back({"matmul/zero-rows", zeros});
  cases.push_back({"matmul/arbitrary-levels", arbitrary_matmul});
  cases.push_back({"embed/arbitrary-levels", arbitrary_embed});
}

}  // namespace nopal::conformance
