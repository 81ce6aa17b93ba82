// A package's weight file. Each constant is written once, for all the functions.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>

#include "backends/coreml/mil.h"

namespace nopal::coreml {

class WeightFile {
 public:
  // A weight is scales[row] * levels[indices[row][column]]. The Neural Engine takes this form, and no finer scales.
  struct Codebook {
    mil::Value indices;
    mil::Value levels;
    mil::Value scales;
  };

  explicit WeightFile(const std::filesystem::path& path);

  const mil::Value& halves(const npu::Constant& constant);
  const mil::Value& zeros(std::uint32_t length);
  const Codebook& codebook(const npu::Constant& matrix);

  // Throws if anything could not be written.
  void finish();

 private:
  Codebook write_codebook(const npu::Constant& matrix);
  mil::Value write(api::Type type, const npu::Shape& shape, const void* data);
  void append(const void* data, std::size_t bytes);

  std::filesystem::path path_;
  std::ofstream file_;
  std::uint64_t size_ = 0;
  std::uint32_t blob_count_ = 0;
  std::map<const npu::Constant*, mil::Value> halves_;
  std::map<std::uint32_t, mil::Value> zeros_;
  std::map<const npu::Constant*, Codebook> codebooks_;
};

// Closes it, and throws if anything could not be written.
void close_file(std::ofstream& file, const std::filesystem::path& path);

}  // namespace nopal::coreml
