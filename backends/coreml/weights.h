// A package's weight file. Each constant is written once, for all the functions.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>

#include "backends/coreml/mil.h"

namespace nopal::coreml {

class WeightFile {
 public:
  struct Blob {
    mil::Value as(const npu::Shape& shape) const { return mil::blob(type, shape, offset); }

    api::Type type;
    std::uint64_t offset;
  };

  // A weight is scales[row] * levels[indices[row][column]]. The Neural Engine takes this form, and no finer scales.
  struct Codebook {
    Blob indices;
    Blob levels;
    Blob scales;
  };

  explicit WeightFile(const std::filesystem::path& path);

  const Blob& halves(const npu::Constant& constant);
  const Codebook& codebook(const npu::Constant& matrix);

  // Throws if anything could not be written.
  void finish();

 private:
  Codebook write_codebook(const npu::Constant& matrix);
  Blob write(api::Type type, std::size_t count, const void* data);
  void append(const void* data, std::size_t bytes);

  std::filesystem::path path_;
  std::ofstream file_;
  std::uint64_t size_ = 0;
  std::uint32_t blob_count_ = 0;
  std::map<const npu::Constant*, Blob> halves_;
  std::map<const npu::Constant*, Codebook> codebooks_;
};

// Closes it, and throws if anything could not be written.
void close_file(std::ofstream& file, const std::filesystem::path& path);

}  // namespace nopal::coreml
