// One sequence's KV cache and convolution state. The host owns them, so any backend can run the next step.
#pragma once

#include <nopal/plugin.h>

#include <memory>
#include <span>
#include <vector>

#include "host/execution/device_copies.h"
#include "host/execution/page.h"
#include "plugin-api/kit/graph.h"
#include "support/mapping.h"

namespace nopal::host {

class SequenceState {
 public:
  // Memory and address space are taken only as positions fill. The pages count against `memory` unless that is null.
  SequenceState(const kit::Graph& graph, const npl_limits& limits, Memory* memory = nullptr);

  // The most that the states of these ops hold at `positions`, apart from checkpoints.
  static std::uint64_t bytes_at(std::span<const kit::Op> ops, const npl_limits& limits, std::uint32_t positions);

  std::uint32_t position() const { return position_; }

  // Makes room for a step. The result is valid until the next call that changes this state.
  const npl_state_memory* const* prepare(std::uint32_t tokens);
  // Takes its memory from this device from now on, or from the system if that is null.
  void allocate_on(const DeviceMemory* device);
  DeviceCopies& device_copies() { return device_copies_; }
  // Stops writing to the memory that the last prepared step could reach, and returns a share of it.
  std::shared_ptr<const void> detach();
  // Advances the position. Call it only when the whole prepared step has succeeded.
  void commit(std::uint32_t tokens);
  // Rewinds to `position` or to the nearest earlier position possible, and returns it. A fixed state rewinds to a
  // checkpoint, and through its history a few tokens into the step before the present or before a checkpoint. If a ring
  // has overwritten positions that are needed, the state rewinds to 0.
  std::uint32_t rewind(std::uint32_t position);
  // Where `rewind` would stop.
  std::uint32_t reachable(std::uint32_t position) const;
  // Becomes what `source`, of the same graph and limits, would be if it were rewound to `position`. The two then share
  // their pages, until one of them writes to one.
  void fork(const SequenceState& source, std::uint32_t position);

  // Takes now the pages that it needs to grow to `end` positions, which are `bytes_to_reserve(end)`.
  void reserve(std::uint32_t end);
  std::uint64_t bytes_to_reserve(std::uint32_t end) const;
  // Gives back the pages past its position.
  void shrink_to_fit();
  // Of its pages, each divided among those that share it.
  std::uint64_t page_bytes() const;
  // Of its rings, fixed states and checkpoints, once they are full.
  std::uint64_t bounded_bytes() const { return bounded_->size() + saved_.size(); }

  // Forgets everything, and gives the memory back.
  void clear();

  // A state is saved as its mark and its contents. Its checkpoints are not saved.
  struct Mark {
    std::uint32_t position;
    std::uint32_t furthest_written;
  };
  Mark mark() const;
  // Its pages, and then its rings and fixed states.
  std::vector<std::span<std::byte>> contents() const;
  // How many of those parts are pages.
  std::size_t page_count() const;
  // Zeroes the positions in `contents` that are not part of the sequence. They still hold the keys and values of tokens
  // that were rewound, from which their text can be recovered.
  void erase_stale_positions();
  // Moves a new state to the mark of another of the same graph. The caller then fills in its contents.
  void skip_to(const Mark& mark);

  // Points a read-only state at the keys and values that `source` has appended. `source` must outlive their use.
  void share(const npl_state& reader, const SequenceState& source, const npl_state& written);

  // For a graph that stores nothing. Its next step is at the last position of `source`, and its i-th state is the one
  // that has the id `ids[i]` there. `source` must not be empty, and must not change during that step.
  void view(const SequenceState& source, std::span<const std::uint32_t> ids);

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

  void point_at(std::size_t page);
  std::shared_ptr<Buffer> move_bounded_states();
  Checkpoint origin_for(std::uint32_t position) const;
  bool has_wrapped(const Slot& slot) const;
  void rewind_fixed_states(const Checkpoint& origin);
  void zero_fixed_states();
  void save_checkpoint();
  using Copy = void (*)(float* live, std::byte* saved, std::size_t size);
  void for_each_fixed(const Checkpoint& checkpoint, Copy copy);

  std::uint32_t context_;
  std::uint32_t position_ = 0;
  std::uint32_t furthest_written_ = 0;  // since position 0; tells how much a ring has overwritten
  // The n-th pages of all appended states lie together, in one Page.
  std::size_t appended_stride_ = 0;
  Memory* memory_;
  const DeviceMemory* device_ = nullptr;
  const SequenceState* source_ = nullptr;  // of its read-only states, or of its view
  DeviceCopies device_copies_;
  std::vector<Page> appended_;
  std::shared_ptr<Buffer> bounded_;  // rings and fixed states; an abandoned call may share it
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
