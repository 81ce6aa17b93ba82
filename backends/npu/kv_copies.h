// The keys and values of a few sequences, as a span's graphs read them. A step copies only the positions that are new.
#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <vector>

#include "backends/npu/buckets.h"
#include "backends/npu/device.h"
#include "backends/npu/ports.h"

namespace nopal::npu {

// Calls work(first, count, row) for each run of the positions [begin, end) that lies in consecutive rows.
template <class Work>
void for_each_run(std::uint32_t begin, std::uint32_t end, std::uint32_t capacity, Work work) {
  while (begin < end) {
    const std::uint32_t count = std::min(end - begin, capacity - begin % capacity);
    work(begin, count, begin % capacity);
    begin += count;
  }
}

// Copies positions [begin, end) of one head's keys, or values, to rows `stride` apart. `row` has room for two.
void copy_positions(const Feed& feed, const npl_sequence& step, std::size_t head, std::uint32_t begin,
                    std::uint32_t end, Elements to, std::size_t stride, float* row);

class KvCopies {
 public:
  // `ports` and `graphs` are by bucket.
  KvCopies(Device& device, const Traits& traits, std::span<const Ports> ports, std::span<const Graph> graphs);

  // Returns the index of the sequence's copy, which is the least recently used if it has none. Sequence 0 never has.
  std::size_t choose(std::uint64_t sequence);
  // Brings one kPast input of a graph up to the step. Returns its buffer, or null if the executable keeps it.
  std::byte* update(Executable& executable, const Invocation& call, std::size_t input, const npl_sequence& step,
                    float* row);
  void truncate(std::uint64_t sequence, std::uint32_t position);
  // For when the executable has been replaced.
  void forget();

 private:
  // Position p of a buffer is in row p % its capacity. All rows but those of [begin, end) are zero, since a stale NaN
  // would survive being multiplied by a probability of 0.
  struct Contents {
    std::size_t layout = SIZE_MAX;  // its capacity, or the graph that it belongs to
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    std::uint32_t valid_end = 0;
  };

  struct Copy {
    std::uint64_t sequence = 0;
    std::uint64_t last_use = 0;
    std::unique_ptr<std::byte, std::function<void(std::byte*)>> memory;
    std::vector<Contents> contents;  // by Feed::past
  };

  const Traits& traits_;
  std::span<const Ports> ports_;
  std::span<const Graph> graphs_;
  std::vector<std::size_t> offsets_;  // by Feed::past
  std::vector<Copy> copies_;
  std::uint64_t uses_ = 0;
};

}  // namespace nopal::npu
