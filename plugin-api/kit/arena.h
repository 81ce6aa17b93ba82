// Plans one block of memory for buffers whose lifetimes are known in advance.
#pragma once

#include <cstddef>
#include <vector>

namespace nopal::kit {

class ArenaPlan {
 public:
  static constexpr std::size_t kForever = static_cast<std::size_t>(-1);

  // Returns the buffer's offset, a multiple of 64. It is in use from step `first` to step `last`, both included.
  // Calls come in order of `first`.
  std::size_t place(std::size_t bytes, std::size_t first = 0, std::size_t last = kForever);
  std::size_t size() const { return size_; }

 private:
  struct Buffer {
    std::size_t offset;
    std::size_t end;
    std::size_t last;
  };

  std::vector<Buffer> live_;  // in order of offset
  std::size_t size_ = 0;
};

}  // namespace nopal::kit
