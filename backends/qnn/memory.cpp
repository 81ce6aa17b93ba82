#include "backends/qnn/memory.h"

#include <climits>

#include "backends/npu/failure.h"

namespace nopal::qnn {

SharedMemory::SharedMemory(const Driver& driver) : driver_(driver) {
  try {
    const npu::Library library =
        kIsEmulator ? driver.library() : driver.library().or_load(api::kAllocateShared, api::kRpcLibrary);
    free_ = library.require<api::FreeShared>(api::kFreeShared);
    find_descriptor_ = library.require<api::FindDescriptor>(api::kFindDescriptor);
    allocate_ = library.require<api::AllocateShared>(api::kAllocateShared);
  } catch (const npu::Failure&) {
    allocate_ = nullptr;
  }
}

void* SharedMemory::allocate(std::size_t bytes) {
  if (allocate_ == nullptr || bytes > INT_MAX) return nullptr;
  void* data = allocate_(api::kSystemHeap, api::kCachedMemory, static_cast<int>(bytes));
  if (data == nullptr) return nullptr;
  Block block{bytes, find_descriptor_(data), {data, free_}};
  return block.descriptor < 0 ? nullptr : blocks_.add(data, std::move(block));
}

void SharedMemory::bind(api::Handle context, api::Tensor& tensor, const std::byte* data) {
  api::Handle handle = nullptr;
  blocks_.visit(data, [&](Block& block, std::size_t offset) {
    if (!block.registrations.contains({&tensor, offset}))
      block.registrations[{&tensor, offset}] = {context, try_register(context, tensor, block, offset)};
    handle = block.registrations[{&tensor, offset}].handle.get();
  });
  tensor.memory = handle != nullptr ? api::Memory::kRegistered : api::Memory::kOwn;
  tensor.data = handle != nullptr ? handle : data;
}

void SharedMemory::forget(api::Handle context) {
  blocks_.visit_all([&](Block& block) {
    std::erase_if(block.registrations, [&](const auto& entry) { return entry.second.context == context; });
  });
}

Owned SharedMemory::try_register(api::Handle context, const api::Tensor& tensor, const Block& block,
                                 std::size_t offset) const {
  const api::SharedBuffer buffer{.block_bytes = block.bytes, .descriptor = block.descriptor, .offset = offset};
  const api::MemoryDescription description{
      .rank = tensor.rank, .shape = tensor.shape, .type = tensor.type, .buffer = &buffer};
  api::Handle handle = nullptr;
  try {
    driver_.call(api::kRegisterMemory, context, &description, 1, &handle);
  } catch (const npu::Restarted&) {
    throw;
  } catch (const npu::Failure& failure) {
    if (failure.status == NPL_DEVICE_LOST) throw;
    return nullptr;
  }
  return {handle, [deregister = driver_.find(api::kDeregisterMemory)](api::Handle h) { deregister(&h, 1); }};
}

}  // namespace nopal::qnn
