#include "models/language/generation/step_buffers.h"

#include <algorithm>

namespace nopal::language {

StepBuffers::StepBuffers(std::span<const kit::Tensor> tensors, const npl_limits& limits) : tensors_(tensors) {
  for (const kit::Tensor tensor : tensors) {
    buffers_.push_back(memory_.emplace_back(Mapping::allocate(kit::max_bytes(tensor, limits))).data());
  }
}

void StepBuffers::release() const {
  for (const Mapping& mapping : memory_) mapping.release();
}

std::span<float> StepBuffers::rows(std::size_t tensor, std::size_t first, std::size_t count) const {
  const std::size_t width = tensors_[tensor]->width;
  return {static_cast<float*>(buffers_[tensor]) + first * width, count * width};
}

void Inputs::set(std::span<const text::Token> tokens) {
  std::ranges::copy(tokens, static_cast<text::Token*>(buffers()[kIds]));
  if (rows_to_clear_ == 0) return;
  for (const Input input : {kCancellingFactors, kInsertedRows}) std::ranges::fill(rows(input, 0, rows_to_clear_), 0.0F);
  rows_to_clear_ = 0;
}

void Inputs::insert(std::size_t first, std::span<const float> inserted) {
  const std::size_t count = inserted.size() / tensors_[kInsertedRows]->width;
  rows_to_clear_ = std::max(rows_to_clear_, first + count);
  std::ranges::fill(rows(kCancellingFactors, first, count), kCancel);
  std::ranges::copy(inserted, rows(kInsertedRows, first, count).begin());
}

Outputs::Outputs(const host::Program& program) : StepBuffers(program.outputs(), program.limits()) {
  for (const kit::Tensor tap : tensors_.subspan(1)) {
    if (tap->rows != NPL_ROWS_TOKENS) continue;
    hidden_.resize(hidden_.size() + tap->width);
    ++tap_count_;
  }
}

std::span<const float> Outputs::hidden(std::size_t token) {
  float* end = hidden_.data();
  for (std::size_t i = 1; i <= tap_count_; ++i) end = std::ranges::copy(rows(i, token, 1), end).out;
  return hidden_;
}

std::span<const float> Outputs::final_state(std::size_t row) const {
  return tensors_.size() > 1 + tap_count_ ? rows(1 + tap_count_, row, 1) : std::span<float>();
}

}  // namespace nopal::language
