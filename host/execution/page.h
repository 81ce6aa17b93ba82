#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

#include "host/execution/memory.h"
#include "host/plugins/buffer.h"

namespace nopal::host {

// A piece of a KV cache that several sequences may share. It is not a shared_ptr, because a decode step that starts a
// page must not use the heap: the count of its owners lies in its own memory.
class Page {
 public:
  // `bytes` is a multiple of 64. They are zeros, and count against `memory` unless that is null.
  Page(std::size_t bytes, Memory* memory, const DeviceMemory* device) {
    Buffer buffer(bytes + sizeof(Footer), device);
    std::byte* end = buffer.data() + bytes;
    footer_ =
        new (end) Footer{std::move(buffer), memory != nullptr ? Memory::Charge(*memory, bytes) : Memory::Charge()};
  }
  Page(const Page& other) noexcept : footer_(other.footer_) { ++footer_->owners; }
  Page& operator=(Page other) noexcept {
    std::swap(footer_, other.footer_);
    return *this;
  }
  ~Page() {
    if (--footer_->owners > 0) return;
    const Buffer buffer = std::move(footer_->buffer);
    footer_->~Footer();
  }

  std::byte* data() const { return footer_->buffer.data(); }
  std::size_t owners() const { return footer_->owners; }

 private:
  struct Footer {
    Buffer buffer;
    Memory::Charge charge;
    std::atomic<std::size_t> owners = 1;
  };

  Footer* footer_;
};

}  // namespace nopal::host
