// A read-only view of part of a file, which survives the file being overwritten.
//
// Reading a mapped page that the file no longer has raises SIGBUS. The handler then replaces the view with zeros, so
// the reader goes on, on whichever thread and in whichever plugin it is. Call `require_intact` before trusting anything
// that was computed from the bytes.
#pragma once

#include <atomic>
#include <csignal>
#include <functional>
#include <memory>

#include "support/fault_signals.h"
#include "support/file.h"
#include "support/mapping.h"

namespace nopal {

class MappedFile {
 public:
  // The caller may close `file` afterwards.
  MappedFile(const File& file, std::uint64_t offset, std::size_t size);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  // Null if the address is in no mapped file.
  static const MappedFile* containing(const void* address);

  std::span<const std::byte> bytes() const { return mapping_->bytes(); }
  // Keeps the bytes readable after this object is gone.
  std::shared_ptr<const void> share() const { return mapping_; }
  // Frees the resident pages. They are read again when next touched.
  void release() const { mapping_->release(); }

  // `is_unchanged` is called when the file's status has changed, to tell an overwrite from a chmod or a rename.
  // Without it, only truncation is detected. Set it before other threads use this object.
  void verify_with(std::function<bool()> is_unchanged) { is_unchanged_ = std::move(is_unchanged); }
  // Verifies with a checksum of the first `size` bytes, taken now.
  void verify_with_checksum(std::size_t size);

  // One fstat and no allocation, unless the file's status has changed.
  bool is_intact() const;
  // Throws a kBadFile error unless it is.
  void require_intact() const;

 private:
  struct Region;

  File file_;
  std::uint64_t end_;
  mutable std::atomic<std::uint64_t> verified_stamp_;
  std::function<bool()> is_unchanged_;
  FaultSignalHook hook_{SIGBUS};
  std::shared_ptr<const Mapping> mapping_;
  Region& region_;
};

}  // namespace nopal
