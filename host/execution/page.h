#pragma once

#include <atomic>
#include <cstddef>
#include <new>
#include <utility>

#include "host/execution/memory.h"
#include "support/mapping.h"

namespace nopal::host {

// A piece of a KV cache that several sequences may share. It is not a shared_ptr, because a decode step that starts a
// page must not use the heap: the count of its owners lies in its own mapping.
class Page {
 public:
  // `bytes` is a multiple of 64. They are zeros, and count against `memory` unless that is null.
  Page(std::size_t bytes, Memory* memory) {
    Mapping mapping = Mapping::allocate(bytes + sizeof(Footer));
    std::byte* end = mapping.data() + bytes;
    footer_ =
        new (end) Footer{std::move(mapping), memory != nullptr ? Memory::Charge(*memory, bytes) : Memory::Charge()};
  }
  Page(const Page& other) noexcept : footer_(other.footer_) { ++footer_->owners; }
  Page& operator=(Page other) noexcept {
    std::swap(footer_, other.footer_);
    return *this;
  }
  ~Page() {
    if (--footer_->owners > 0) return;
    const Mapping mapping = std::move(footer_->mapping);
    footer_->~Footer();
  }

  std::byte* data() const { return footer_->mapping.data(); }
  std::size_t owners() const { return footer_->owners; }

 private:
  struct Footer {
    Mapping mapping;
    Memory::Charge charge;
    std::atomic<std::size_t> owners = 1;
  };

  Footer* footer_;
};

}  // namespace nopal::host
