// Memory for state and activations: a device's, where it has some to share, and otherwise the system's.
#pragma once

#include <nopal/plugin.h>

#include <cstring>
#include <memory>

#include "support/mapping.h"

namespace nopal::host {

// A plugin's NPL_EXT_MEMORY.
struct DeviceMemory {
  npl_backend* backend = nullptr;
  const npl_ext_memory* functions = nullptr;
};

class Buffer {
 public:
  Buffer() = default;
  // Zeros, aligned to 64 bytes. `device` may be null, and must outlive the buffer.
  Buffer(std::size_t size, const DeviceMemory* device) : size_(size), shared_(nullptr, {device}) {
    if (device != nullptr && size > 0) shared_.reset(device->functions->allocate(device->backend, size));
    if (shared_) {
      std::memset(shared_.get(), 0, size);
    } else {
      own_ = Mapping::allocate(size);
    }
  }

  std::byte* data() const { return shared_ ? static_cast<std::byte*>(shared_.get()) : own_.data(); }
  std::size_t size() const { return size_; }
  // The device that it was asked of.
  const DeviceMemory* device() const { return shared_.get_deleter().device; }
  // Gives the system's pages back. Its contents are then arbitrary.
  void release() const { own_.release(); }

 private:
  struct Free {
    const DeviceMemory* device;
    void operator()(void* data) const { device->functions->free(device->backend, data); }
  };

  std::size_t size_ = 0;
  std::unique_ptr<void, Free> shared_{nullptr, {nullptr}};
  Mapping own_;
};

}  // namespace nopal::host
