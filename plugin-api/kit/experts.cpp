#include "plugin-api/kit/experts.h"

#include <algorithm>
#include <cmath>

namespace nopal::kit {

void score_experts(const npl_op& op, const float* logits, float* scores) {
  const std::size_t experts = op.inputs[0]->width;
  if (parameters<npl_route>(op).sigmoid != 0) {
    for (std::size_t e = 0; e < experts; ++e) scores[e] = 1 / (1 + std::exp(-logits[e]));
    return;
  }
  const float largest = *std::max_element(logits, logits + experts);
  float total = 0;
  for (std::size_t e = 0; e < experts; ++e) total += scores[e] = std::exp(logits[e] - largest);
  for (std::size_t e = 0; e < experts; ++e) scores[e] /= total;
}

// A chosen expert is marked by the sign of its score, so that nothing is allocated.
void route(const npl_op& op, const float* logits, float* routes) {
  const auto& options = parameters<npl_route>(op);
  const std::size_t experts = op.inputs[0]->width;
  score_experts(op, logits, routes);
  for (std::size_t e = 0; e < experts; ++e) routes[e] = std::abs(routes[e]);  // a NaN may have either sign
  const auto biased = [&](std::size_t e) { return routes[e] + (op.weight_count > 0 ? floats(op.weights[0])[e] : 0); };
  float total = options.epsilon;
  for (std::size_t chosen = 0; chosen < options.count; ++chosen) {
    std::size_t best = experts;
    for (std::size_t e = 0; e < experts; ++e) {
      if (!std::signbit(routes[e]) && (best == experts || biased(e) > biased(best))) best = e;
    }
    total += routes[best];
    routes[best] = -routes[best];
  }
  const float divisor = options.normalized != 0 && total > 0 ? total : 1;
  for (std::size_t e = 0; e < experts; ++e) routes[e] = std::signbit(routes[e]) ? -routes[e] / divisor : 0;
}

}  // namespace nopal::kit
