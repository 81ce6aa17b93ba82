#include "support/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <tuple>

#include "support/error.h"
#include "support/file.h"

namespace nopal {
namespace {

std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

[[noreturn]] void fail_memory(std::size_t size) {
  fail(ErrorKind::kOutOfMemory, "out of memory: the system refused {:.1f} MB", static_cast<double>(size) / 1e6);
}

}  // namespace

Mapping::Mapping(const File& file, std::uint64_t offset, std::size_t size) {
  if (size == 0) return;
  const std::size_t lead = offset % page_size();
  void* base = mmap(nullptr, lead + size, PROT_READ, MAP_SHARED, file.descriptor(), static_cast<off_t>(offset - lead));
  if (base == MAP_FAILED) {
    if (errno == ENOMEM) fail_memory(size);
    fail(ErrorKind::kIo, "cannot map {}: {}", file.path().string(), std::generic_category().message(errno));
  }
#ifdef MADV_HUGEPAGE
  // Every decode step reads all the weights, which in small pages is far more than the TLB holds.
  madvise(base, lead + size, MADV_HUGEPAGE);
#endif
  base_ = static_cast<std::byte*>(base);
  lead_ = lead;
  is_file_ = true;
  size_ = size;
}

Mapping Mapping::reserve(std::size_t size) {
  Mapping mapping;
  if (size == 0) return mapping;
  void* base = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) fail_memory(size);
  mapping.base_ = static_cast<std::byte*>(base);
  mapping.size_ = size;
  return mapping;
}

Mapping Mapping::allocate(std::size_t size) {
  Mapping mapping = reserve(size);
  mapping.commit(size);
  return mapping;
}

Mapping::Mapping(Mapping&& other) noexcept { *this = std::move(other); }

Mapping& Mapping::operator=(Mapping&& other) noexcept {
  std::swap(base_, other.base_);
  std::swap(lead_, other.lead_);
  std::swap(size_, other.size_);
  std::swap(is_file_, other.is_file_);
  return *this;
}

Mapping::~Mapping() {
  if (base_ != nullptr) munmap(base_, lead_ + size_);
}

bool Mapping::replace_with_zeros() const {
  return mmap(base_, lead_ + size_, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

void Mapping::commit(std::size_t size) {
  if (size != 0 && mprotect(base_, size, PROT_READ | PROT_WRITE) != 0) fail_memory(size);
}

void Mapping::release() const {
  if (size_ == 0) return;
  if (is_file_) return static_cast<void>(madvise(base_, lead_ + size_, MADV_DONTNEED));
  // On Apple's systems only a new mapping lowers the footprint for which an app is killed; advice does not.
  std::ignore =
      mmap(base_, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
}

}  // namespace nopal
