#include "plugin-api/conformance/guarded_buffer.h"

#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <mutex>
#include <set>
#include <system_error>

#include "plugin-api/kit/layout.h"

namespace nopal::conformance {
namespace {

const auto kPageBytes = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
// Wide enough to catch an access that is out of bounds by a whole panel.
const std::size_t kGuardBytes = 4 * kPageBytes;

std::mutex live_mutex;
std::set<const GuardedBuffer*> live_buffers;

}  // namespace

GuardedBuffer::GuardedBuffer(std::string name, std::size_t bytes, Guard guard, std::size_t gap)
    : name_(std::move(name)), bytes_(bytes), mapped_bytes_(kit::round_up(bytes + gap, kPageBytes) + 2 * kGuardBytes) {
  void* mapping = mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "cannot map " + name_);
  mapping_ = static_cast<std::byte*>(mapping);
  data_ = mapping_ + (guard == Guard::kBefore ? kGuardBytes + gap : mapped_bytes_ - kGuardBytes - gap - bytes);
  allow(Access::kWrite);
  std::memset(mapping_ + kGuardBytes, 0xff, mapped_bytes_ - 2 * kGuardBytes);
  const std::lock_guard lock(live_mutex);
  live_buffers.insert(this);
}

GuardedBuffer::GuardedBuffer(std::string name, std::size_t bytes, Guard guard, const Allocator* allocator)
    : GuardedBuffer(std::move(name), bytes, guard) {
  if (allocator != nullptr && bytes > 0) on_device_ = (*allocator)(bytes);
  if (on_device_) data_ = static_cast<std::byte*>(std::memset(on_device_.get(), 0xff, bytes));
}

GuardedBuffer::~GuardedBuffer() {
  munmap(mapping_, mapped_bytes_);
  const std::lock_guard lock(live_mutex);
  live_buffers.erase(this);
}

void GuardedBuffer::allow(Access access) {
  // An empty buffer may have no pages, and qemu refuses to protect none.
  if (access == access_ || mapped_bytes_ == 2 * kGuardBytes) return;
  if (mprotect(mapping_ + kGuardBytes, mapped_bytes_ - 2 * kGuardBytes, static_cast<int>(access)) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot protect " + name_);
  }
  access_ = access;
}

void GuardedBuffer::explain_fault(const void* address, char* explanation, std::size_t capacity) {
  const auto* byte = static_cast<const std::byte*>(address);
  for (const GuardedBuffer* buffer : live_buffers) {
    if (byte < buffer->mapping_ || byte >= buffer->mapping_ + buffer->mapped_bytes_) continue;
    const char* action = byte < buffer->data_                     ? "went before the start of"
                         : byte >= buffer->data_ + buffer->bytes_ ? "went past the end of"
                         : buffer->access_ == Access::kRead       ? "wrote to read-only"
                                                                  : "touched uncommitted";
    std::snprintf(explanation, capacity, "%s %s (byte %td of %zu)", action, buffer->name_.c_str(), byte - buffer->data_,
                  buffer->bytes_);
  }
}

}  // namespace nopal::conformance
