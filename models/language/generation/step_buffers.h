// The memory for what a step of one of a model's programs takes and gives. A row costs memory only once it is written.
#pragma once

#include <span>
#include <vector>

#include "host/execution/program.h"
#include "support/mapping.h"
#include "text/tokenizer/token.h"

namespace nopal::language {

// A buffer for each tensor, of the most rows that the limits allow.
class StepBuffers {
 public:
  StepBuffers(std::span<const kit::Tensor> tensors, const npl_limits& limits);

  std::span<void* const> buffers() const { return buffers_; }
  void release() const;
  std::span<float> rows(std::size_t tensor, std::size_t first, std::size_t count) const;

 protected:
  std::span<const kit::Tensor> tensors_;

 private:
  std::vector<Mapping> memory_;
  std::vector<void*> buffers_;
};

class Inputs : public StepBuffers {
 public:
  // Those of a graph, in the order in which Decoder reads them. The last two exist if it takes insertions.
  enum Input { kIds, kCancellingFactors, kInsertedRows };
  // The factor of an inserted row; that of text is 0.
  static constexpr float kCancel = -1;

  explicit Inputs(const host::Program& program) : StepBuffers(program.inputs(), program.limits()) {}

  // Starts a step, in which each token has its own embedding.
  void set(std::span<const text::Token> tokens);
  // Puts rows in place of the embeddings from token `first` of the step on.
  void insert(std::size_t first, std::span<const float> inserted);

 private:
  std::size_t rows_to_clear_ = 0;
};

class Outputs : public StepBuffers {
 public:
  explicit Outputs(const host::Program& program);

  // `first_row` counts the wanted tokens of the step.
  std::span<float> logits(std::size_t first_row, std::size_t count = 1) { return rows(0, first_row, count); }
  // The tapped states, one after another; empty without taps. `token` counts all the tokens of the step.
  std::span<const float> hidden(std::size_t token);
  // From which that row of logits came. Empty unless the model has an assistant.
  std::span<const float> final_state(std::size_t row) const;

 private:
  std::size_t tap_count_ = 0;
  std::vector<float> hidden_;
};

}  // namespace nopal::language
