#include "host/execution/state.h"

#include <algorithm>
#include <cstring>

#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/recurrence.h"
#include "support/error.h"

namespace nopal::host {
namespace {

using kit::kPagePositions;

// Fixed state is checkpointed before and after every step that is too long to undo, where prompts and answers begin,
// and otherwise at this interval.
constexpr std::uint32_t kCheckpointInterval = 32;
// The delta rule's state takes tens of megabytes, so it gets fewer.
constexpr std::size_t kMinCheckpoints = 4, kMaxCheckpoints = 16, kCheckpointBytes = 64 << 20;

std::size_t fixed_floats(const npl_state& state) { return std::size_t{state.heads} * state.width; }

std::size_t ring_pages(const npl_state& state, const npl_limits& limits) {
  return kit::ceil_div(std::min<std::size_t>(std::size_t{state.window} + limits.tokens, limits.context),
                       kPagePositions);
}

std::size_t bounded_bytes(const npl_state& state, const npl_limits& limits) {
  if (state.kind == NPL_STATE_RING) return ring_pages(state, limits) * kit::page_bytes(state);
  return state.kind == NPL_STATE_FIXED ? kit::round_up(2 * fixed_floats(state) * sizeof(float), kit::kLineBytes) : 0;
}

Mapping reserve_context(std::size_t bytes, std::uint32_t context) {
  try {
    return Mapping::reserve(bytes);
  } catch (const Error& error) {
    fail(error.kind(), "{} of address space for a context of {} tokens; ask for a shorter one", error.what(), context);
  }
}

}  // namespace

SequenceState::SequenceState(const kit::Graph& graph, const npl_limits& limits) : context_(limits.context) {
  std::size_t bounded_size = 0, fixed_size = 0;
  for (const npl_state& state : graph.states()) {
    if (state.kind == NPL_STATE_APPENDED) appended_stride_ += kit::page_bytes(state);
    if (state.kind == NPL_STATE_FIXED) fixed_size += fixed_floats(state) * sizeof(float);
    if (state.kind == NPL_STATE_FIXED && state.window == 0) most_undoable_ = 0;
    bounded_size += bounded_bytes(state, limits);
  }
  const std::size_t context_pages = kit::ceil_div(context_, kPagePositions);
  appended_ = reserve_context(context_pages * appended_stride_, context_);
  bounded_ = Mapping::allocate(bounded_size);
  const std::size_t count =
      fixed_size > 0 ? std::clamp(kCheckpointBytes / fixed_size, kMinCheckpoints, kMaxCheckpoints) : 0;
  saved_ = Mapping::allocate(count * fixed_size);
  for (std::size_t i = 0; i < count; ++i) checkpoints_.push_back({0, saved_.data() + i * fixed_size});

  std::byte *appended = appended_.data(), *bounded = bounded_.data();
  slots_.reserve(graph.states().size());
  for (const npl_state& state : graph.states()) {
    Slot& slot = slots_.emplace_back(Slot{state});
    if (state.kind == NPL_STATE_APPENDED) {
      for (std::size_t page = 0; page < context_pages; ++page) slot.pages.push_back(appended + page * appended_stride_);
      appended += kit::page_bytes(state);
    } else if (state.kind == NPL_STATE_RING) {
      for (std::size_t page = 0; page < ring_pages(state, limits); ++page) {
        slot.pages.push_back(bounded + page * kit::page_bytes(state));
      }
    } else if (state.kind == NPL_STATE_FIXED) {
      slot.memory.previous = reinterpret_cast<float*>(bounded);
      slot.memory.next = reinterpret_cast<float*>(bounded) + fixed_floats(state);
    }
    bounded += bounded_bytes(state, limits);
    slot.memory.pages = slot.pages.data();
    slot.memory.page_count = static_cast<std::uint32_t>(slot.pages.size());
    memories_.push_back(&slot.memory);
  }
}

const npl_state_memory* const* SequenceState::prepare(std::uint32_t tokens) {
  if (tokens > context_ - position_) {
    fail(ErrorKind::kTooLong, "{} tokens do not fit a context of {}", std::uint64_t{position_} + tokens, context_);
  }
  const auto pages = static_cast<std::uint32_t>(kit::ceil_div(position_ + tokens, kPagePositions));
  if (pages > committed_pages_) {
    appended_.commit(pages * appended_stride_);
    committed_pages_ = pages;
  }
  furthest_written_ = std::max(furthest_written_, position_ + tokens);
  return memories_.data();
}

void SequenceState::commit(std::uint32_t tokens) {
  const std::uint32_t unsaved = position_ - (kept_ > 0 ? checkpoints_[kept_ - 1].position : 0);
  const bool is_long = tokens > std::max(most_undoable_, 1U);
  const bool is_boundary = std::exchange(last_step_was_long_, is_long) || is_long;
  if (!checkpoints_.empty() && unsaved >= (is_boundary ? 1 : kCheckpointInterval)) save_checkpoint();
  position_ += tokens;
  undoable_ = std::min(tokens, most_undoable_);
  if (is_long) prompt_end_ = position_;
  for (Slot& slot : slots_) {
    if (slot.state.kind != NPL_STATE_FIXED) continue;
    slot.memory.next = const_cast<float*>(std::exchange(slot.memory.previous, slot.memory.next));
  }
}

std::uint32_t SequenceState::rewind(std::uint32_t position) {
  if (position >= position_) return position_;
  if (!checkpoints_.empty()) position = rewind_fixed_states(position);
  const auto is_overwritten = [&](const Slot& slot) {
    const std::uint32_t oldest_needed = position - std::min(position, slot.state.window);
    return slot.state.kind == NPL_STATE_RING && furthest_written_ > oldest_needed + slot.pages.size() * kPagePositions;
  };
  position_ = std::any_of(slots_.begin(), slots_.end(), is_overwritten) ? 0 : position;
  if (position_ == 0) {
    furthest_written_ = kept_ = 0;
    zero_fixed_states();
  }
  return position_;
}

std::uint32_t SequenceState::rewind_fixed_states(std::uint32_t position) {
  std::uint32_t from = position_;
  if (from - undoable_ > position) {
    while (kept_ > 0 && checkpoints_[kept_ - 1].position - checkpoints_[kept_ - 1].undoable > position) --kept_;
    if (kept_ == 0) return 0;
    const Checkpoint& checkpoint = checkpoints_[kept_ - 1];
    for_each_fixed(checkpoint, [](float* live, std::byte* saved, std::size_t size) { std::memcpy(live, saved, size); });
    from = checkpoint.position;
    undoable_ = checkpoint.undoable;
    position = std::min(position, from);
  }
  for (const Slot& slot : slots_) {
    if (slot.state.kind == NPL_STATE_FIXED && from > position)
      kit::undo_tokens(slot.state, const_cast<float*>(slot.memory.previous), from - position);
  }
  undoable_ -= from - position;
  while (kept_ > 0 && checkpoints_[kept_ - 1].position > position) --kept_;
  return position;
}

void SequenceState::clear() {
  appended_.release();
  bounded_.release();
  saved_.release();
  position_ = furthest_written_ = kept_ = 0;
  zero_fixed_states();
}

bool SequenceState::has_wrapped(const Slot& slot) const {
  return slot.state.kind == NPL_STATE_RING && furthest_written_ > slot.pages.size() * kPagePositions;
}

// How far earlier requests went matters only if they made a ring wrap around.
SequenceState::Mark SequenceState::mark() const {
  const bool wrapped = std::ranges::any_of(slots_, [&](const Slot& slot) { return has_wrapped(slot); });
  return {position_, wrapped ? furthest_written_ : position_};
}

void SequenceState::erase_stale_positions() const {
  for (const Slot& slot : slots_) {
    if (slot.state.kind != NPL_STATE_APPENDED && slot.state.kind != NPL_STATE_RING) continue;
    // The rest of the last page is stale. In a ring that has wrapped around, all that was rewound is.
    const std::size_t capacity = slot.pages.size() * kPagePositions;
    const std::size_t end = has_wrapped(slot) ? std::min<std::size_t>(furthest_written_, position_ + capacity)
                                              : kit::round_up(position_, kPagePositions);
    const std::vector<float> zeros(slot.state.width);
    for (std::size_t position = position_; position < end; ++position) {
      for (std::size_t head = 0; head < slot.state.heads; ++head) {
        kit::write_kv(slot.state, slot.memory, head, position, zeros.data(), zeros.data());
      }
    }
  }
}

std::vector<std::span<std::byte>> SequenceState::contents() const {
  const std::size_t pages = kit::ceil_div(position_, kPagePositions);
  std::vector<std::span<std::byte>> parts = {{appended_.data(), pages * appended_stride_}};
  for (const Slot& slot : slots_) {
    if (slot.state.kind == NPL_STATE_RING) {
      parts.emplace_back(static_cast<std::byte*>(slot.pages.front()),
                         std::min(pages, slot.pages.size()) * kit::page_bytes(slot.state));
    } else if (slot.state.kind == NPL_STATE_FIXED) {
      parts.push_back(
          std::as_writable_bytes(std::span(const_cast<float*>(slot.memory.previous), fixed_floats(slot.state))));
    }
  }
  return parts;
}

void SequenceState::skip_to(const Mark& mark) {
  prepare(mark.position);
  position_ = mark.position;
  furthest_written_ = std::max(mark.position, mark.furthest_written);
}

void SequenceState::share(const npl_state& reader, const SequenceState& source, const npl_state& written) {
  if (reader.kind != NPL_STATE_READ_ONLY || written.kind != NPL_STATE_APPENDED || reader.type != written.type ||
      reader.heads != written.heads || reader.width != written.width || source.position_ > context_) {
    fail(ErrorKind::kInvalidArgument, "a read-only state can share only an appended state of the same shape");
  }
  npl_state_memory& memory = slots_.at(reader.id).memory;
  memory = source.slots_.at(written.id).memory;
  memory.length = source.position_;
}

void SequenceState::zero_fixed_states() {
  undoable_ = 0;
  for (const Slot& slot : slots_) {
    if (slot.state.kind != NPL_STATE_FIXED) continue;
    std::fill_n(const_cast<float*>(slot.memory.previous), fixed_floats(slot.state), 0.0F);
  }
}

// When full, evicts the checkpoint with the smallest gap-to-age ratio, so that old checkpoints are sparse.
void SequenceState::save_checkpoint() {
  if (kept_ == checkpoints_.size()) {
    const auto loss = [&](std::size_t i) {
      if (checkpoints_[i].position == prompt_end_) return 2.0;  // above any ratio
      const std::uint32_t before = i > 0 ? checkpoints_[i - 1].position : 0, after = checkpoints_[i + 1].position;
      return static_cast<double>(after - before) / (position_ - before);
    };
    std::size_t least = 0;
    for (std::size_t i = 1; i + 1 < kept_; ++i) least = loss(i) < loss(least) ? i : least;
    const std::span later = std::span(checkpoints_).subspan(least);
    std::ranges::rotate(later, later.begin() + 1);
    --kept_;
  }
  Checkpoint& checkpoint = checkpoints_[kept_++];
  checkpoint.position = position_;
  checkpoint.undoable = undoable_;
  for_each_fixed(checkpoint, [](float* live, std::byte* saved, std::size_t size) { std::memcpy(saved, live, size); });
}

void SequenceState::for_each_fixed(const Checkpoint& checkpoint, Copy copy) {
  std::byte* saved = checkpoint.memory;
  for (const Slot& slot : slots_) {
    if (slot.state.kind != NPL_STATE_FIXED) continue;
    const std::size_t size = fixed_floats(slot.state) * sizeof(float);
    copy(const_cast<float*>(slot.memory.previous), saved, size);
    saved += size;
  }
}

}  // namespace nopal::host
