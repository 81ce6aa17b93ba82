// The blocks of memory that a vendor's driver shares with the CPU, found by any address in them.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <utility>

namespace nopal::npu {

// `Block` has `bytes`, and frees its memory when it is destroyed. The host allocates and frees on any thread.
template <class Block>
class SharedBlocks {
 public:
  void* add(void* data, Block block) {
    const std::lock_guard lock(mutex_);
    blocks_.emplace(static_cast<const std::byte*>(data), std::move(block));
    return data;
  }

  void remove(void* data) {
    const std::lock_guard lock(mutex_);
    blocks_.erase(static_cast<const std::byte*>(data));
  }

  // Calls work(block, offset) if a block holds the address.
  template <class Work>
  void visit(const std::byte* address, Work work) {
    const std::lock_guard lock(mutex_);
    auto found = blocks_.upper_bound(address);
    if (found == blocks_.begin()) return;
    const std::size_t offset = address - (--found)->first;
    if (offset < found->second.bytes) work(found->second, offset);
  }

  template <class Work>
  void visit_all(Work work) {
    const std::lock_guard lock(mutex_);
    for (auto& [data, block] : blocks_) work(block);
  }

 private:
  std::mutex mutex_;
  std::map<const std::byte*, Block> blocks_;
};

}  // namespace nopal::npu
