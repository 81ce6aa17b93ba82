// Memory that comes straight from the system, so that it can be given back.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nopal {

class File;

class Mapping {
 public:
  Mapping() = default;
  // A read-only view of part of a file. The file may be closed afterwards.
  Mapping(const File& file, std::uint64_t offset, std::size_t size);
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
  // Gives resident pages back, from `offset` on. A file's are read again when next touched; others lose their contents.
  void release(std::size_t offset = 0) const;

 private:
  std::byte* base_ = nullptr;
  std::size_t lead_ = 0;  // from the page boundary to the first byte asked for
  std::size_t size_ = 0;
};

}  // namespace nopal
