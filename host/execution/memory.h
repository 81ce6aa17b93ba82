// A runtime's memory budget, and the parts that give memory back when it runs short.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

#include "support/reporter.h"

namespace nopal::host {

// Any thread may use it.
class Memory {
 public:
  // Bytes that count as used for as long as this lives. Making one never waits, and may exceed the budget.
  class Charge {
   public:
    Charge() = default;
    Charge(Memory& memory, std::uint64_t bytes) : memory_(&memory), bytes_(bytes) { memory.used_ += bytes; }
    Charge(Charge&& other) noexcept : memory_(other.memory_), bytes_(std::exchange(other.bytes_, 0)) {}
    Charge& operator=(Charge&& other) noexcept {
      std::swap(memory_, other.memory_);
      std::swap(bytes_, other.bytes_);
      return *this;
    }
    ~Charge() {
      if (bytes_ > 0) memory_->used_ -= bytes_;
    }

    std::uint64_t bytes() const { return bytes_; }

   private:
    Memory* memory_ = nullptr;
    std::uint64_t bytes_ = 0;
  };

  // Offers its owner's memory for as long as it lives, so it must be the owner's last member. Its functions are called
  // from any thread, and must not wait for a call to end, make a holder, destroy one, or ask for room.
  class Holder {
   public:
    // `idle_bytes` is what `trim(true)` would take off the budget now. Without it, only `Memory::trim` trims this.
    Holder(Memory& memory, std::function<void(bool drop_cache)> trim, std::function<std::uint64_t()> idle_bytes = {});
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder();

    // The least recently used holder is the first to lose its memory.
    void touch() { last_use_ = ++memory_.uses_; }

   private:
    friend class Memory;
    Memory& memory_;
    const std::function<void(bool)> trim_;
    const std::function<std::uint64_t()> idle_bytes_;
    std::atomic<std::uint64_t> last_use_ = 0;
    std::list<Holder*>::iterator place_;
  };

  // A budget of 0 has no limit.
  explicit Memory(std::uint64_t budget) : budget_(budget) {}

  std::uint64_t budget() const { return budget_; }
  std::uint64_t used() const { return used_; }
  std::size_t waiting() const { return waiting_; }

  // Nothing if there is no room, not even after idle holders have been trimmed.
  std::optional<Charge> try_admit(std::uint64_t bytes);
  // Repeats `attempt` until it succeeds. Whoever fits goes first, so that nobody waits behind a larger request. It
  // fails with kOutOfMemory if `needed`, all that the caller would then use, can never fit, and with kBusy after a long
  // wait.
  void wait_for_room(std::uint64_t needed, const std::function<bool()>& attempt, Reporter& reporter);
  void trim(bool drop_caches);

 private:
  bool make_room(std::uint64_t bytes);

  const std::uint64_t budget_;
  std::atomic<std::uint64_t> used_ = 0;
  std::atomic<std::uint64_t> uses_ = 0;
  std::atomic<std::size_t> waiting_ = 0;
  std::mutex mutex_;
  std::list<Holder*> holders_;
  // The library's code and heap, and the threads' stacks.
  const Charge baseline_{*this, 16'000'000};
};

}  // namespace nopal::host
