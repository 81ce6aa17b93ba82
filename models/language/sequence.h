// The tokens that a model has read, the state that they left, and the memory to read more.
#pragma once

#include <span>
#include <vector>

#include "host/executor.h"
#include "models/language/model.h"
#include "support/reporter.h"

namespace nopal::language {

using text::Token;
using Tokens = std::span<const Token>;

// The memory for what a step of one of a model's programs gives. A row costs memory only once a step has written it.
class Outputs {
 public:
  explicit Outputs(const host::Program& program);

  std::span<void* const> buffers() const { return buffers_; }
  // `first_row` counts the wanted tokens of the step.
  std::span<float> logits(std::size_t first_row, std::size_t rows = 1);
  // The tapped states, one after another; empty without taps. `token` counts all the tokens of the step.
  std::span<const float> hidden(std::size_t token);
  void release() const;

 private:
  std::span<const kit::Tensor> tensors_;
  std::vector<Mapping> memory_;
  std::vector<void*> buffers_;
  std::vector<float> hidden_;
};

class Sequence {
 public:
  // The model, and a program that it compiled, must outlive the sequence.
  Sequence(const Model& model, const host::Program& program);
  explicit Sequence(const Model& model) : Sequence(model, model.program()) {}

  const Model& model() const { return model_; }
  host::Executor& executor() { return executor_; }
  std::size_t size() const { return tokens_.size(); }

  // Reads tokens of the vocabulary, and computes logits for the last `wanted` of them. Allocates nothing.
  void step(host::Phase phase, Tokens tokens, std::size_t wanted);
  // Reads any number of tokens, and computes logits for the last. If it is cancelled, its finished steps count.
  void prefill(Tokens tokens, Reporter& reporter);
  // Of the last step.
  std::span<float> logits(std::size_t first_row, std::size_t rows = 1) { return outputs_.logits(first_row, rows); }
  // The states from which that row of logits came, if the model is tapped.
  std::span<const float> hidden(std::size_t row) { return outputs_.hidden(first_wanted_ + row); }

  // Both may go back further, if the state has forgotten that position.
  void rewind(std::size_t size);
  void rewind_to_prefix_of(Tokens tokens);

  // Gives back all memory but the state's.
  void trim();
  // Forgets the tokens, and gives back the state's memory.
  void clear();

 private:
  const Model& model_;
  host::Executor executor_;
  host::SequenceState state_;
  std::vector<Token> tokens_;
  Outputs outputs_;
  std::size_t first_wanted_ = 0;  // among the tokens of the last step
};

}  // namespace nopal::language
