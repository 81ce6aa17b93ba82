// Memory that the CPU and the DSP both address, from Qualcomm's rpcmem.
#pragma once

#include <map>

#include "backends/npu/shared_blocks.h"
#include "backends/qnn/driver.h"

namespace nopal::qnn {

class SharedMemory {
 public:
  explicit SharedMemory(const Driver& driver);

  // Null where there is no rpcmem, or it refuses.
  void* allocate(std::size_t bytes);
  void free(void* data) { blocks_.remove(data); }

  // Points the tensor at `data`: by a handle if that is in a block and the driver takes it, and else by its address.
  void bind(api::Handle context, api::Tensor& tensor, const std::byte* data);
  // Before the context is freed.
  void forget(api::Handle context);

 private:
  struct Registration {
    api::Handle context;
    Owned handle;  // null if it was refused
  };

  struct Block {
    std::size_t bytes;
    int descriptor;
    std::unique_ptr<void, api::FreeShared*> data;
    std::map<std::pair<const api::Tensor*, std::size_t>, Registration> registrations;  // by tensor and offset
  };

  Owned try_register(api::Handle context, const api::Tensor& tensor, const Block& block, std::size_t offset) const;

  const Driver& driver_;
  api::AllocateShared* allocate_ = nullptr;
  api::FindDescriptor* find_descriptor_ = nullptr;
  api::FreeShared* free_ = nullptr;
  npu::SharedBlocks<Block> blocks_;
};

}  // namespace nopal::qnn
