// Memory that the CPU and the APU both address: Android's hardware buffers, which stay locked for the CPU.
#pragma once

#include <functional>

#include "backends/neuropilot/adapter.h"
#include "backends/npu/shared_blocks.h"

namespace nopal::neuropilot {

class SharedMemory {
 public:
  // Where an address lies. `memory` is null if that is in no block.
  struct Place {
    api::Memory* memory = nullptr;
    std::size_t offset = 0;
  };

  explicit SharedMemory(const Adapter& adapter);

  // Null where there are no hardware buffers, or the system or the adapter refuses.
  void* allocate(std::size_t bytes);
  void free(void* data) { blocks_.remove(data); }
  Place find(const std::byte* address);

 private:
  struct Block {
    std::size_t bytes;
    std::unique_ptr<api::HardwareBuffer, std::function<void(api::HardwareBuffer*)>> buffer;
    Owned<api::Memory> memory;
  };

  const Adapter& adapter_;
  api::AllocateBuffer* allocate_ = nullptr;
  api::LockBuffer* lock_ = nullptr;
  api::UnlockBuffer* unlock_ = nullptr;
  api::ReleaseBuffer* release_ = nullptr;
  npu::SharedBlocks<Block> blocks_;
};

}  // namespace nopal::neuropilot
