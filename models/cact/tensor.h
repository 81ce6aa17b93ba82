// A named array, in a file or on its way into one.
#pragma once

#include <nopal/plugin.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace nopal::cact {

// Beside the ABI's weight types: bytes that are no weight, such as a tokenizer.
constexpr std::uint32_t kBlob = 0;

struct Shape {
  std::uint32_t type;
  std::uint32_t bits;  // of a code; otherwise 0
  std::uint32_t rows;
  std::uint32_t columns;
};

inline Shape codebook_shape(std::uint32_t bits, std::uint32_t rows, std::uint32_t columns) {
  return {NPL_CODEBOOK, bits, rows, columns};
}

struct Tensor {
  npl_weight weight{};
  std::span<const std::byte> stored;
  // A rotated matrix multiplies the output of a rotate op with these two weights.
  const Tensor* rotation_scales = nullptr;
  const Tensor* rotation_mix = nullptr;
};

// A codebook matrix is stored as its levels, its row scales and its codes.
struct CodebookLayout {
  explicit CodebookLayout(const Shape& shape);

  std::size_t scales_offset;
  std::size_t codes_offset;
};

std::size_t stored_bytes(const Shape& shape);
Tensor describe(const char* name, const Shape& shape, std::span<const std::byte> stored);
// Such as "f16" or "cq4".
std::string type_name(const npl_weight& weight);

// Starts zeroed, for its maker to fill.
class OwnedTensor : public Tensor {
 public:
  OwnedTensor(std::string name, const Shape& shape);
  OwnedTensor(std::string name, std::uint32_t rows, std::span<const float> values);
  OwnedTensor(std::string name, std::span<const std::byte> blob);
  OwnedTensor(const OwnedTensor&) = delete;
  OwnedTensor& operator=(const OwnedTensor&) = delete;

  std::byte* data() { return bytes_.data(); }

 private:
  std::string name_;
  std::vector<std::byte> bytes_;
};

}  // namespace nopal::cact
