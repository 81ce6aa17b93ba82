// Memory from mmap, whose pages can be returned to the system.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nopal {

class File;

class Mapping {
 public:
  Mapping() = default;
  // Address space that costs nothing until `commit` makes part of it usable.
  static Mapping reserve(std::size_t size);
  // Zeroed pages that become resident as they are touched.
  static Mapping allocate(std::size_t size);

  Mapping(Mapping&& other) noexcept;
  Mapping& operator=(Mapping&& other) noexcept;
  ~Mapping();

  std::byte* data() const { return base_ + lead_; }
  std::size_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data(), size_}; }

  // Makes the first `size` bytes of a reservation readable and writable.
  void commit(std::size_t size);
  // Gives resident pages back. A file's are read again when next touched. Others become zeros, and must have been
  // committed.
  void release() const;

 private:
  // Files are mapped only through MappedFile, which guards against their truncation.
  friend class MappedFile;
  Mapping(const File& file, std::uint64_t offset, std::size_t size);
  // Safe in a signal handler.
  bool replace_with_zeros() const;

  std::byte* base_ = nullptr;
  std::size_t lead_ = 0;  // from the page boundary to the first byte asked for
  std::size_t size_ = 0;
  bool is_file_ = false;
};

}  // namespace nopal
