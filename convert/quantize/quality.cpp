#include "convert/quantize/quality.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "text/chat/prompt.h"

namespace nopal::convert {
namespace {

double log_sum_exp(std::span<const float> logits, float largest) {
  double total = 0;
  for (const float logit : logits) total += std::exp(logit - largest);
  return largest + std::log(total);
}

Quality compare(std::span<const float> exact, std::span<const float> rounded) {
  const auto exact_best = std::max_element(exact.begin(), exact.end()),
             rounded_best = std::max_element(rounded.begin(), rounded.end());
  double total = 0, gap = 0;
  for (std::size_t i = 0; i < exact.size(); ++i) {
    const double weight = std::exp(exact[i] - *exact_best);
    total += weight;
    gap += weight * (exact[i] - rounded[i]);
  }
  const double kl = gap / total - (*exact_best + std::log(total)) + log_sum_exp(rounded, *rounded_best);
  return {kl, exact_best - exact.begin() == rounded_best - rounded.begin() ? 1.0 : 0.0};
}

std::size_t head_start(const kit::Graph& graph) { return find_groups(graph).back().cut; }

// The input of the head, whose logits would be too large to keep for a whole window.
Matrix hidden_states(const host::Runtime& runtime, const kit::Graph& graph, const Window& window,
                     RangeRecorder* ranges = nullptr) {
  const std::size_t end = head_start(graph);
  return std::move(Segment(runtime, graph, 0, end, live_tensors(graph, end),
                           std::max<std::uint32_t>(window.size(), kWindowTokens), ranges)
                       .run({&window, 1}, inputs_for(graph, {&window, 1}))[0]);
}

class Head {
 public:
  Head(const host::Runtime& runtime, const Prediction& prediction)
      : hidden_(prediction.hidden),
        segment_(runtime, prediction.network.graph, head_start(prediction.network.graph),
                 prediction.network.graph.ops().size(), {prediction.network.logits}, kWindowTokens, prediction.ranges) {
  }

  Matrix logits(std::size_t first, std::size_t count) {
    const Window part{std::vector<text::Token>(count)};
    return std::move(segment_.run({&part, 1}, {Matrix(hidden_.row_range(first, count))})[0]);
  }

 private:
  View hidden_;
  Segment segment_;
};

}  // namespace

bool has_finite_outputs(const host::Runtime& runtime, const language::ModelFile& model) {
  Window window{chat::plain_prompt(model.tokenizer(), "The first test, of 2 or so.").tokens};
  window.tokens.resize(std::clamp<std::size_t>(window.size(), 1, 16));
  const language::Network network = model.network(kWindowTokens);
  const Matrix hidden = hidden_states(runtime, network.graph, window);
  return std::isfinite(largest_magnitude(Head(runtime, {network, hidden.view()}).logits(0, window.size()).values()));
}

Quality compare_predictions(const host::Runtime& runtime, const Window& window, const Prediction& exact,
                            const Prediction& rounded, Reporter& reporter) {
  // A half-precision head is packed anew for each batch. A quantized one is not, so there small batches save memory.
  const std::size_t batch = find_groups(exact.network.graph).back().matmuls[0]->weights[0]->type == NPL_F16 ? 256 : 32;
  Head exact_head(runtime, exact), rounded_head(runtime, rounded);
  Quality sum{0, 0};
  double scored = 0;
  for (std::size_t first = 0; first < window.size(); first += batch) {
    const std::size_t count = std::min(batch, window.size() - first);
    const Matrix expected = exact_head.logits(first, count), found = rounded_head.logits(first, count);
    std::vector<Quality> rows(count);
    parallel(runtime.team(), count,
             [&](std::size_t t) { rows[t] = compare({expected[t], expected.columns()}, {found[t], found.columns()}); });
    for (std::size_t t = 0; t < count; ++t) {
      if (window.image_rows.contains(first + t)) continue;
      sum = {sum.kl + rows[t].kl, sum.top1 + rows[t].top1};
      ++scored;
    }
    reporter.progress("checking quality", static_cast<double>(first + count), static_cast<double>(window.size()));
  }
  return {sum.kl / scored, sum.top1 / scored};
}

Quality measure_quality(const host::Runtime& runtime, const language::ModelFile& source, const QuantizedModel& model,
                        Windows windows, RangeRecorder& ranges, Reporter& reporter) {
  // One long sequence tries the KV cache at a depth that no single window reaches.
  Window window = joined(windows);
  window.cut_to(source.family().context);
  const language::Network exact = source.network(kWindowTokens), rounded = model.network();
  reporter.progress("checking quality", 0, static_cast<double>(window.size()));
  const Matrix expected = hidden_states(runtime, exact.graph, window);
  source.reader().release_pages();
  const Matrix found = hidden_states(runtime, rounded.graph, window, &ranges);
  return compare_predictions(runtime, window, {exact, expected.view()}, {rounded, found.view(), &ranges}, reporter);
}

}  // namespace nopal::convert
