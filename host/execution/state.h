// One sequence's KV cache and convolution state. The host owns them, so any backend can run the next step.
#pragma once

#include <nopal/plugin.h>

#include <span>
#include <vector>

#include "plugin-api/kit/graph.h"
#include "support/mapping.h"

namespace nopal::host {

class SequenceState {
 public:
  // Reserves address space for `limits.context` positions. Memory is taken only as they fill.
  SequenceState(const kit::Graph& graph, const npl_limits& limits);

  std::uint32_t position() const { return position_; }

  // Makes room for a step. The result is valid until the next call that changes this state.
  const npl_state_memory* const* prepare(std::uint32_t tokens);
  // Advances the position. Call it only when the whole prepared step has succeeded.
  void commit(std::uint32_t tokens);
  // Rewinds to `position` or to the nearest earlier position possible, and returns it. A fixed state rewinds to a
  // checkpoint, and through its history a few tokens into the step before the present or before a checkpoint. If a ring
  // has overwritten positions that are needed, the state rewinds to 0.
  std::uint32_t rewind(std::uint32_t position);
  // Forgets everything, and gives the memory back.
  void clear();

  // A state is saved as its mark and its contents. Its checkpoints are not saved.
  struct Mark {
    std::uint32_t position;
    std::uint32_t furthest_written;
  };
  Mark mark() const;
  std::vector<std::span<std::byte>> contents() const;
  // Zeroes the positions in `contents` that are not part of the sequence. They still hold the keys and values of tokens
  // that were rewound, from which their text can be recovered.
  void erase_stale_positions() const;
  // Moves a new state to the mark of another of the same graph. The caller then fills in its contents.
  void skip_to(const Mark& mark);

  // Points a read-only state at the keys and values that `source` has appended. `source` must outlive their use.
  void share(const npl_state& reader, const SequenceState& source, const npl_state& written);

 private:
  struct Slot {
    npl_state state;
    std::vector<void*> pages;
    npl_state_memory memory{sizeof(npl_state_memory)};
  };

  struct Checkpoint {
    std::uint32_t position;
    std::byte* memory;  // the fixed states, one after another
    std::uint32_t undoable = 0;
  };

  bool has_wrapped(const Slot& slot) const;
  // Returns the position that they reach.
  std::uint32_t rewind_fixed_states(std::uint32_t position);
  void zero_fixed_states();
  void save_checkpoint();
  using Copy = void (*)(float* live, std::byte* saved, std::size_t size);
  void for_each_fixed(const Checkpoint& checkpoint, Copy copy);

  std::uint32_t context_;
  std::uint32_t position_ = 0;
  std::uint32_t furthest_written_ = 0;  // since position 0; tells how much a ring has overwritten
  std::uint32_t committed_pages_ = 0;
  // The n-th pages of all appended states lie together, so that one growing range holds them.
  std::size_t appended_stride_ = 0;
  Mapping appended_;
  Mapping bounded_;  // rings and fixed states
  Mapping saved_;
  std::vector<Checkpoint> checkpoints_;  // the first `kept_` are in use, oldest first
  std::size_t kept_ = 0;
  bool last_step_was_long_ = false;
  std::uint32_t prompt_end_ = 0;                // of the last long step; its checkpoint is the likeliest to be needed
  std::uint32_t most_undoable_ = NPL_MAX_UNDO;  // 0 if a fixed state has no history
  std::uint32_t undoable_ = 0;                  // tokens of the last step
  std::vector<Slot> slots_;
  std::vector<const npl_state_memory*> memories_;
};

}  // namespace nopal::host
