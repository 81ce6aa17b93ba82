#include "plugin-api/conformance/heap.h"

#include <atomic>
#include <cerrno>
#include <cstddef>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define NOPAL_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define NOPAL_SANITIZED
#endif
#endif

#if defined(__GLIBC__) && !defined(NOPAL_SANITIZED)

namespace {

std::atomic<std::int64_t> allocations, frees;

void* counted(void* block) {
  if (block != nullptr) ++allocations;
  return block;
}

}  // namespace

// A program's own definitions take the place of the C library's in everything that it loads.
#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);
void* __libc_memalign(std::size_t, std::size_t);
void __libc_free(void*);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

void* malloc(std::size_t bytes) noexcept { return counted(__libc_malloc(bytes)); }
void* calloc(std::size_t count, std::size_t bytes) noexcept { return counted(__libc_calloc(count, bytes)); }
void* memalign(std::size_t alignment, std::size_t bytes) noexcept { return counted(__libc_memalign(alignment, bytes)); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return memalign(alignment, bytes); }

int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  *block = memalign(alignment, bytes);
  return *block == nullptr ? ENOMEM : 0;
}

void* realloc(void* block, std::size_t bytes) noexcept {
  void* moved = counted(__libc_realloc(block, bytes));
  if (block != nullptr && (moved != nullptr || bytes == 0)) ++frees;
  return moved;
}

void free(void* block) noexcept {
  if (block != nullptr) ++frees;
  __libc_free(block);
}
}
#pragma GCC visibility pop

std::optional<nopal::conformance::HeapCounts> nopal::conformance::heap_counts() {
  return HeapCounts{allocations, allocations - frees};
}

#else

std::optional<nopal::conformance::HeapCounts> nopal::conformance::heap_counts() { return std::nullopt; }

#endif
