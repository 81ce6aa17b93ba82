#include "backends/npu/kv_copies.h"

#include <algorithm>
#include <new>

#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"

namespace nopal::npu {

void copy_positions(const Feed& feed, const npl_sequence& step, std::size_t head, std::uint32_t begin,
                    std::uint32_t end, Elements to, std::size_t stride, float* row) {
  const npl_state& state = *feed.op->state;
  const npl_state_memory& memory = *step.states[state.id];
  for (std::uint32_t p = begin; p < end; ++p, to = to + stride) {
    if (state.type == NPL_F16) {
      const kit::HalfBlock block(kit::head_block(state, memory, head, p), state.width);
      to.write((feed.is_values ? block.values : block.keys) + p % kit::kPagePositions * state.width, state.width);
    } else {
      kit::read_kv(state, memory, head, p, row, row + state.width);
      to.write(feed.is_values ? row + state.width : row, state.width);
    }
  }
}

KvCopies::KvCopies(Device& device, const Traits& traits, std::span<const Ports> ports, std::span<const Graph> graphs)
    : traits_(traits), ports_(ports), graphs_(graphs), copies_(traits.sequences) {
  // The last bucket is the largest.
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < ports.back().feeds.size(); ++i) {
    const Feed& feed = ports.back().feeds[i];
    if (feed.kind != Feed::kPast) continue;
    offsets_.push_back(bytes);
    bytes += traits.buffer_bytes(graphs.back().shape(graphs.back().inputs[i]));
  }
  for (Copy& copy : copies_) {
    copy.contents.resize(offsets_.size());
    if (bytes == 0 || traits.keeps_past) continue;
    constexpr std::align_val_t kAlignment{kit::kLineBytes};
    if (void* shared = device.allocate(bytes)) {
      copy.memory = {static_cast<std::byte*>(shared), [&device](std::byte* data) { device.free(data); }};
    } else {
      copy.memory = {static_cast<std::byte*>(operator new(bytes, kAlignment)),
                     [](std::byte* data) { operator delete(data, kAlignment); }};
    }
  }
}

std::size_t KvCopies::choose(std::uint64_t sequence) {
  auto copy = std::ranges::find(copies_, sequence, &Copy::sequence);
  if (sequence == 0 || copy == copies_.end()) {
    if (copy == copies_.end()) copy = std::ranges::min_element(copies_, {}, &Copy::last_use);
    for (Contents& contents : copy->contents) contents.valid_end = 0;
    copy->sequence = sequence;
  }
  copy->last_use = ++uses_;
  return copy - copies_.begin();
}

std::byte* KvCopies::update(Executable& executable, const Invocation& call, std::size_t input, const npl_sequence& step,
                            float* row) {
  const Feed& feed = ports_[call.graph].feeds[input];
  const Shape& shape = graphs_[call.graph].shape(graphs_[call.graph].inputs[input]);
  const std::uint32_t capacity = shape[1], width = shape[2];
  const kit::PositionRange needed = past_positions(*feed.op->state, step);
  Contents& contents = copies_[call.copy].contents[feed.past];

  const std::size_t layout = traits_.keeps_past ? call.graph : capacity;
  const Contents old = layout == contents.layout ? contents : Contents{layout, 0, capacity, 0};
  const std::uint32_t kept_end = std::min({old.end, old.valid_end, needed.end});
  const bool keeps_some = old.begin <= needed.begin && needed.begin < kept_end;
  const std::uint32_t first_new = keeps_some ? kept_end : needed.begin;

  const auto edit = [&](const PastView& view) {
    for (std::size_t head = 0; head < shape[0]; ++head) {
      const auto at = [&](std::size_t slot) { return view.elements + (head * view.head_stride + slot * view.stride); };
      for (std::uint32_t p = keeps_some ? kept_end : old.begin; p < old.end; ++p) at(p % capacity).fill(width, 0);
      for_each_run(first_new, needed.end, capacity, [&](std::uint32_t first, std::uint32_t count, std::uint32_t slot) {
        copy_positions(feed, step, head, first, first + count, at(slot), view.stride, row);
      });
    }
  };
  std::byte* buffer = nullptr;
  if (traits_.keeps_past) {
    try {
      executable.edit_past(call, input, std::cref(edit));
    } catch (...) {
      forget();
      throw;
    }
  } else {
    buffer = copies_[call.copy].memory.get() + offsets_[feed.past];
    edit({{buffer, traits_.element_bytes}, std::size_t{capacity} * width, width});
  }
  const std::uint32_t oldest = needed.end - std::min(needed.end, capacity);
  contents = {layout, keeps_some ? std::max(old.begin, oldest) : needed.begin, needed.end, needed.end};
  return buffer;
}

void KvCopies::truncate(std::uint64_t sequence, std::uint32_t position) {
  for (Copy& copy : copies_) {
    if (copy.sequence != sequence) continue;
    for (Contents& contents : copy.contents) contents.valid_end = std::min(contents.valid_end, position);
    if (position == 0) copy.sequence = copy.last_use = 0;
  }
}

void KvCopies::forget() {
  for (Copy& copy : copies_) std::ranges::fill(copy.contents, Contents{});
}

}  // namespace nopal::npu
