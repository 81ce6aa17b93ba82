// Which experts a token goes to, and where their results lie.
#pragma once

#include <span>

#include "plugin-api/kit/ops.h"

namespace nopal::kit {

// One row of NPL_OP_ROUTE. It has too few values to need vector code.
void route(const npl_op& op, const float* logits, float* routes);
// The scores that it chooses from.
void score_experts(const npl_op& op, const float* logits, float* scores);

// Calls visit(slot, expert) for each slot that has an expert.
template <class Visit>
void for_each_slot(std::span<const float> routes, std::size_t slots, Visit visit) {
  for (std::size_t expert = 0, slot = 0; expert < routes.size() && slot < slots; ++expert) {
    if (routes[expert] != 0) visit(slot++, expert);
  }
}

// The sizes of an NPL_OP_EXPERT_MATMUL.
struct ExpertShape {
  explicit ExpertShape(const npl_op& op)
      : experts(op.inputs[1]->width),
        rows(op.weights[0]->rows / experts),
        columns(op.weights[0]->columns),
        slots(op.outputs[0]->width / rows),
        slot_stride(op.inputs[0]->width == columns ? 0 : columns) {}

  std::size_t experts;
  std::size_t rows;  // of one expert
  std::size_t columns;
  std::size_t slots;
  std::size_t slot_stride;  // in the input: 0 if the slots share it
};

}  // namespace nopal::kit
