#include "host/execution/state.h"

#include <algorithm>
#include <cstring>
#include <ranges>
#include <set>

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

std::size_t bounded_size_of(const npl_state& state, const npl_limits& limits) {
  if (state.kind == NPL_STATE_RING) return ring_pages(state, limits) * kit::page_bytes(state);
  return state.kind == NPL_STATE_FIXED ? kit::round_up(2 * fixed_floats(state) * sizeof(float), kit::kLineBytes) : 0;
}

std::size_t pages_for(std::size_t positions) { return kit::ceil_div(positions, kPagePositions); }

}  // namespace

SequenceState::SequenceState(const kit::Graph& graph, const npl_limits& limits, Memory* memory)
    : context_(limits.context), memory_(memory) {
  std::size_t bounded_size = 0, fixed_size = 0;
  for (const npl_state& state : graph.states()) {
    if (state.kind == NPL_STATE_APPENDED) appended_stride_ += kit::page_bytes(state);
    if (state.kind == NPL_STATE_FIXED) fixed_size += fixed_floats(state) * sizeof(float);
    if (state.kind == NPL_STATE_FIXED && state.window == 0) most_undoable_ = 0;
    bounded_size += bounded_size_of(state, limits);
  }
  // The page tables never move, so that a step does not allocate, and a read-only state can point at them.
  appended_.reserve(appended_stride_ > 0 ? pages_for(context_) : 0);
  bounded_ = std::make_shared<Buffer>(bounded_size, nullptr);
  const std::size_t count =
      fixed_size > 0 ? std::clamp(kCheckpointBytes / fixed_size, kMinCheckpoints, kMaxCheckpoints) : 0;
  saved_ = Mapping::allocate(count * fixed_size);
  for (std::size_t i = 0; i < count; ++i) checkpoints_.push_back({0, saved_.data() + i * fixed_size});

  std::byte* bounded = bounded_->data();
  slots_.reserve(graph.states().size());
  for (const npl_state& state : graph.states()) {
    Slot& slot = slots_.emplace_back(Slot{state});
    if (state.kind == NPL_STATE_APPENDED) {
      slot.pages.reserve(appended_.capacity());
    } else if (state.kind == NPL_STATE_RING) {
      for (std::size_t page = 0; page < ring_pages(state, limits); ++page) {
        slot.pages.push_back(bounded + page * kit::page_bytes(state));
      }
    } else if (state.kind == NPL_STATE_FIXED) {
      slot.memory.previous = reinterpret_cast<float*>(bounded);
      slot.memory.next = reinterpret_cast<float*>(bounded) + fixed_floats(state);
    }
    bounded += bounded_size_of(state, limits);
    slot.memory.pages = slot.pages.data();
    slot.memory.page_count = static_cast<std::uint32_t>(slot.pages.size());
    memories_.push_back(&slot.memory);
  }
}

std::uint64_t SequenceState::bytes_at(std::span<const kit::Op> ops, const npl_limits& limits, std::uint32_t positions) {
  std::set<const npl_state*> states;
  std::uint64_t bytes = 0;
  for (const kit::Op op : ops) {
    if (op->state == nullptr || !states.insert(op->state).second) continue;
    bytes += op->state->kind == NPL_STATE_APPENDED ? pages_for(positions) * kit::page_bytes(*op->state)
                                                   : bounded_size_of(*op->state, limits);
  }
  return bytes;
}

void SequenceState::reserve(std::uint32_t end) {
  if (appended_stride_ == 0) return;
  for (std::size_t page = position_ / kPagePositions; page < pages_for(std::min(end, context_)); ++page) {
    if (page == appended_.size()) {
      appended_.emplace_back(appended_stride_, memory_, device_);
    } else if (appended_[page].owners() > 1) {
      const Page own(appended_stride_, memory_, device_);
      if (page * kPagePositions < position_) std::memcpy(own.data(), appended_[page].data(), appended_stride_);
      appended_[page] = own;
    } else {
      continue;
    }
    point_at(page);
  }
}

std::uint64_t SequenceState::bytes_to_reserve(std::uint32_t end) const {
  std::uint64_t bytes = 0;
  for (std::size_t page = position_ / kPagePositions; page < pages_for(std::min(end, context_)); ++page) {
    if (page >= appended_.size() || appended_[page].owners() > 1) bytes += appended_stride_;
  }
  return bytes;
}

// Enters a page in the table of each appended state.
void SequenceState::point_at(std::size_t page) {
  std::byte* part = appended_[page].data();
  for (Slot& slot : slots_) {
    if (slot.state.kind != NPL_STATE_APPENDED) continue;
    slot.pages.resize(appended_.size());
    slot.pages[page] = part;
    slot.memory.page_count = static_cast<std::uint32_t>(slot.pages.size());
    part += kit::page_bytes(slot.state);
  }
}

std::size_t SequenceState::page_count() const { return std::min(pages_for(position_), appended_.size()); }

void SequenceState::shrink_to_fit() { appended_.erase(appended_.begin() + page_count(), appended_.end()); }

std::uint64_t SequenceState::page_bytes() const {
  std::uint64_t bytes = 0;
  for (const Page& page : appended_) bytes += appended_stride_ / page.owners();
  return bytes;
}

const npl_state_memory* const* SequenceState::prepare(std::uint32_t tokens) {
  if (tokens > context_ - position_) {
    fail(ErrorKind::kTooLong, "{} tokens do not fit a context of {}", std::uint64_t{position_} + tokens, context_);
  }
  device_copies_.truncate(position_);  // an earlier step may have failed
  reserve(position_ + tokens);
  furthest_written_ = std::max(furthest_written_, position_ + tokens);
  return memories_.data();
}

void SequenceState::allocate_on(const DeviceMemory* device) {
  device_ = device;
  if (device != nullptr && bounded_->device() == nullptr) move_bounded_states();
}

// Pages need no move: one that has another owner is copied before it is written.
std::shared_ptr<const void> SequenceState::detach() {
  device_ = nullptr;
  struct Reachable {
    std::vector<Page> pages;
    std::shared_ptr<Buffer> bounded, source_bounded;
  };
  Reachable memory{appended_};
  if (source_ != nullptr) {
    memory.pages.insert(memory.pages.end(), source_->appended_.begin(), source_->appended_.end());
    memory.source_bounded = source_->bounded_;
  }
  memory.bounded = move_bounded_states();
  return std::make_shared<Reachable>(std::move(memory));
}

// Returns their old memory.
std::shared_ptr<Buffer> SequenceState::move_bounded_states() {
  std::shared_ptr<Buffer> old = std::exchange(bounded_, std::make_shared<Buffer>(bounded_->size(), device_));
  const auto moved = [&]<class T>(T* place) {
    return reinterpret_cast<T*>(bounded_->data() + (reinterpret_cast<const std::byte*>(place) - old->data()));
  };
  for (Slot& slot : slots_) {
    if (slot.state.kind == NPL_STATE_RING) {
      for (void*& page : slot.pages) page = std::memcpy(moved(page), page, kit::page_bytes(slot.state));
    }
    if (slot.state.kind != NPL_STATE_FIXED) continue;
    // `next` holds nothing yet, and an abandoned call may be writing it.
    std::copy_n(slot.memory.previous, fixed_floats(slot.state), const_cast<float*>(moved(slot.memory.previous)));
    slot.memory.previous = moved(slot.memory.previous);
    slot.memory.next = moved(slot.memory.next);
  }
  return old;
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

// The latest state from which the fixed states can go back to `position`, or else the latest before it.
SequenceState::Checkpoint SequenceState::origin_for(std::uint32_t position) const {
  if (checkpoints_.empty() || position_ - undoable_ <= position) return {position_, nullptr, undoable_};
  for (const Checkpoint& checkpoint : std::span(checkpoints_).first(kept_) | std::views::reverse) {
    if (checkpoint.position - checkpoint.undoable <= position) return checkpoint;
  }
  return {0, nullptr};
}

std::uint32_t SequenceState::reachable(std::uint32_t position) const {
  if (position >= position_) return position_;
  position = std::min(position, origin_for(position).position);
  const auto is_overwritten = [&](const Slot& slot) {
    const std::uint32_t oldest_needed = position - std::min(position, slot.state.window);
    return slot.state.kind == NPL_STATE_RING && furthest_written_ > oldest_needed + slot.pages.size() * kPagePositions;
  };
  return std::ranges::any_of(slots_, is_overwritten) ? 0 : position;
}

std::uint32_t SequenceState::rewind(std::uint32_t position) {
  if (position >= position_) return position_;
  const Checkpoint origin = origin_for(position);
  position_ = reachable(position);
  device_copies_.truncate(position_);
  while (kept_ > 0 && checkpoints_[kept_ - 1].position > position_) --kept_;
  if (position_ == 0) {
    furthest_written_ = kept_ = 0;
    zero_fixed_states();
  } else if (!checkpoints_.empty()) {
    rewind_fixed_states(origin);
  }
  return position_;
}

// An origin without memory is the fixed states as they are.
void SequenceState::rewind_fixed_states(const Checkpoint& origin) {
  if (origin.memory != nullptr) {
    for_each_fixed(origin, [](float* live, std::byte* saved, std::size_t size) { std::memcpy(live, saved, size); });
  }
  const std::uint32_t tokens = origin.position - position_;
  for (const Slot& slot : slots_) {
    if (slot.state.kind == NPL_STATE_FIXED && tokens > 0)
      kit::undo_tokens(slot.state, const_cast<float*>(slot.memory.previous), tokens);
  }
  undoable_ = origin.undoable - tokens;
}

void SequenceState::fork(const SequenceState& source, std::uint32_t position) {
  clear();
  position_ = source.reachable(position);
  if (position_ == 0) return;
  furthest_written_ = source.furthest_written_;
  for (std::size_t page = 0; page < std::min(pages_for(position_), source.appended_.size()); ++page) {
    appended_.push_back(source.appended_[page]);
    point_at(page);
  }
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    const Slot &from = source.slots_[i], &to = slots_[i];
    if (to.state.kind == NPL_STATE_RING) {
      std::memcpy(to.pages.front(), from.pages.front(),
                  std::min(pages_for(furthest_written_), to.pages.size()) * kit::page_bytes(to.state));
    } else if (to.state.kind == NPL_STATE_FIXED) {
      std::copy_n(from.memory.previous, fixed_floats(to.state), const_cast<float*>(to.memory.previous));
    }
  }
  if (!checkpoints_.empty()) rewind_fixed_states(source.origin_for(position));
}

void SequenceState::clear() {
  device_copies_.truncate(0);
  appended_.clear();
  bounded_->release();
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

void SequenceState::erase_stale_positions() {
  reserve(position_);  // another sequence may need the rest of a shared page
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
  std::vector<std::span<std::byte>> parts;
  for (const Page& page : std::span(appended_).first(page_count())) parts.emplace_back(page.data(), appended_stride_);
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
  source_ = &source;
  device_copies_.truncate(0);
}

void SequenceState::view(const SequenceState& source, std::span<const std::uint32_t> ids) {
  for (std::size_t i = 0; i < slots_.size(); ++i) slots_[i].memory = source.slots_.at(ids[i]).memory;
  position_ = source.position_ - 1;
  appended_stride_ = 0;
  source_ = &source;
  device_copies_.truncate(0);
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
