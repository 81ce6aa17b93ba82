// Memory between two pages that fault when touched.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <string>

namespace nopal::conformance {

// A buffer is smaller than its pages, so only one of its ends can touch a guard.
enum class Guard { kAfter, kBefore };

enum class Access { kNone = PROT_NONE, kRead = PROT_READ, kWrite = PROT_READ | PROT_WRITE };

// Takes memory from a plugin. It returns null if there is none.
using Allocator = std::function<std::shared_ptr<void>(std::size_t bytes)>;

class GuardedBuffer {
 public:
  // Starts writable and full of 0xff, which is NaN as a float and as a half. `gap` bytes part it from its guard.
  GuardedBuffer(std::string name, std::size_t bytes, Guard guard, std::size_t gap = 0);
  // If `allocator` gives memory, the buffer lies there, and has no guards.
  GuardedBuffer(std::string name, std::size_t bytes, Guard guard, const Allocator* allocator);
  ~GuardedBuffer();
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;

  template <class T = std::byte>
  T* data() const {
    return reinterpret_cast<T*>(data_);
  }
  void allow(Access access);

  // For a signal handler: says which buffer a faulting address belongs to, if any.
  static void explain_fault(const void* address, char* explanation, std::size_t capacity);

 private:
  std::string name_;
  std::size_t bytes_;
  std::size_t mapped_bytes_;
  std::byte* mapping_;
  std::byte* data_;
  Access access_ = Access::kNone;
  std::shared_ptr<void> on_device_;
};

}  // namespace nopal::conformance
