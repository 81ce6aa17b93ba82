// Keeps matrices on disk until they are needed, so that memory does not grow with the model's depth.
#pragma once

#include <cstdint>

#include "convert/linalg/matrix.h"
#include "support/file.h"

namespace nopal::convert {

class Spill {
 public:
  struct Handle {
    std::uint64_t offset = 0;
    std::size_t rows = 0;
    std::size_t columns = 0;
  };

  explicit Spill(const Path& folder) : file_(File::temporary(folder)) {}

  Handle put(const Matrix& matrix) {
    const Handle handle{size_, matrix.rows(), matrix.columns()};
    file_.write_at(size_, std::as_bytes(matrix.values()));
    size_ += matrix.values().size_bytes();
    return handle;
  }

  Matrix get(const Handle& handle) const {
    Matrix matrix(handle.rows, handle.columns);
    file_.read_at(handle.offset, std::as_writable_bytes(matrix.values()));
    return matrix;
  }

 private:
  File file_;
  std::uint64_t size_ = 0;
};

}  // namespace nopal::convert
