#include "backends/neuropilot/memory.h"

#include "backends/npu/failure.h"

namespace nopal::neuropilot {

SharedMemory::SharedMemory(const Adapter& adapter) : adapter_(adapter) {
  const auto has_all = [&](const auto&... functions) { return (adapter.has(functions) && ...); };
  if (!has_all(api::kCreateMemory, api::kSetInputMemory, api::kSetOutputMemory, api::kGetInputBytes,
               api::kGetOutputBytes))
    return;
  try {
    const npu::Library library = adapter.library().or_load(api::kAllocateBuffer, api::kBufferLibrary);
    lock_ = library.require<api::LockBuffer>(api::kLockBuffer);
    unlock_ = library.require<api::UnlockBuffer>(api::kUnlockBuffer);
    release_ = library.require<api::ReleaseBuffer>(api::kReleaseBuffer);
    allocate_ = library.require<api::AllocateBuffer>(api::kAllocateBuffer);
  } catch (const npu::Failure&) {
    allocate_ = nullptr;
  }
}

void* SharedMemory::allocate(std::size_t bytes) {
  const api::BufferDescription description{static_cast<std::uint32_t>(bytes)};
  api::HardwareBuffer* buffer = nullptr;
  if (allocate_ == nullptr || bytes > UINT32_MAX || allocate_(&description, &buffer) != 0) return nullptr;
  void* data = nullptr;
  if (lock_(buffer, description.usage, -1, nullptr, &data) != 0) {
    release_(buffer);
    return nullptr;
  }
  const auto free_buffer = [this](api::HardwareBuffer* locked) {
    unlock_(locked, nullptr);
    release_(locked);
  };
  Block block{bytes, {buffer, free_buffer}, {nullptr, nullptr}};
  try {
    block.memory = adapter_.create(api::kFreeMemory, api::kCreateMemory, buffer);
  } catch (const npu::Failure&) {
    return nullptr;
  }
  return blocks_.add(data, std::move(block));
}

SharedMemory::Place SharedMemory::find(const std::byte* address) {
  Place place;
  blocks_.visit(address, [&](const Block& block, std::size_t offset) { place = {block.memory.get(), offset}; });
  return place;
}

}  // namespace nopal::neuropilot
