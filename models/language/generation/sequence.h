// The tokens that a model has read, the state that they left, and the memory to read more.
#pragma once

#include <span>
#include <vector>

#include "models/language/generation/insertion.h"
#include "models/language/generation/step_buffers.h"
#include "models/language/model.h"
#include "support/reporter.h"

namespace nopal::language {

using text::Token;
using Tokens = std::span<const Token>;

// What stands at each position: a token, or below zero a digest of an inserted row.
std::vector<Token> marks_of(Tokens tokens, Insertions insertions);

class Sequence {
 public:
  // The model, and a program that it compiled, must outlive the sequence.
  Sequence(const Model& model, const host::Program& program);
  explicit Sequence(const Model& model) : Sequence(model, model.program()) {}

  const Model& model() const { return model_; }
  host::Executor& executor() { return executor_; }
  // Any thread may ask.
  std::size_t size() const { return size_; }

  // Its steps go through the slot, which must be for its program, until this is called with null.
  void join(Batcher::Slot* slot) { slot_ = slot; }

  // Reads tokens of the vocabulary, and computes logits for the last `wanted` of them. Allocates nothing.
  void step(host::Phase phase, Tokens tokens, std::size_t wanted);
  // Reads any number of tokens, and computes logits for the last. If it is cancelled, its finished steps count.
  // The insertions' positions count from the start of the sequence.
  void prefill(Tokens tokens, Reporter& reporter, Insertions insertions = {});
  // Of the last step.
  std::span<float> logits(std::size_t first_row, std::size_t rows = 1) { return outputs_.logits(first_row, rows); }
  // The states from which that row of logits came, if the model is tapped.
  std::span<const float> hidden(std::size_t row) { return outputs_.hidden(first_wanted_ + row); }

  // From which the logits of its last token came. Empty unless the model has an assistant, and the last step gave
  // those.
  std::span<const float> final_state() const;
  const host::SequenceState& state() const { return state_; }

  // Both may go back further, if the state has forgotten that position.
  void rewind(std::size_t size);
  void rewind_to_prefix_of(Tokens marks);

  // Takes the start of `marks` from another sequence of this model, if that has more of it. The other may be in use.
  void share_prefix(Sequence& other, Tokens marks);

  // What the memory budget must have room for, if this is to grow to `end` tokens.
  std::uint64_t bytes_to_reserve(std::size_t end);
  // Counts that memory as used, until the next `trim` or `clear`.
  void reserve(std::size_t end);
  // What it counts as using. A shared page is divided among its owners.
  std::uint64_t reserved_bytes();
  void shrink_to_fit();

  // The file is described in docs/format.md. One that is refused changes nothing.
  void save(const Path& path);
  void restore(const Path& path, Reporter& reporter);

  // Gives back all memory but the state's.
  void trim();
  // Forgets the tokens, and gives back the state's memory.
  void clear();

 private:
  void set_marks(Tokens marks);
  void run(host::Phase phase, Tokens marks, std::size_t wanted);

  const Model& model_;
  const host::Program& program_;
  host::Executor executor_;
  host::SequenceState state_;
  std::vector<Token> marks_;
  std::atomic<std::size_t> size_ = 0;  // of those
  TicketLock state_lock_;              // held to change these three, since another sequence may be sharing from them
  host::Memory::Charge working_memory_, bounded_state_;
  Inputs inputs_;
  Outputs outputs_;
  Batcher::Slot* slot_ = nullptr;
  std::size_t first_wanted_ = 0;                   // among the tokens of the last step
  std::size_t wanted_begin_ = 0, wanted_end_ = 0;  // the positions that have rows of logits
};

}  // namespace nopal::language
