#include "convert/linalg/matrix.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

namespace nopal::convert {
namespace {

// The rows of `source` become the columns of `target`.
inline void transpose_4x4(float* target, std::size_t target_step, const float* source, std::size_t source_step) {
  using Vector = float __attribute__((vector_size(16)));
  Vector in[4];
  for (std::size_t i = 0; i < 4; ++i) std::memcpy(&in[i], source + i * source_step, sizeof(Vector));
  const Vector a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
               b = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Vector c = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7),
               d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const Vector out[4] = {__builtin_shufflevector(a, b, 0, 1, 4, 5), __builtin_shufflevector(a, b, 2, 3, 6, 7),
                         __builtin_shufflevector(c, d, 0, 1, 4, 5), __builtin_shufflevector(c, d, 2, 3, 6, 7)};
  for (std::size_t i = 0; i < 4; ++i) std::memcpy(target + i * target_step, &out[i], sizeof(Vector));
}

NOPAL_VECTORISED void copy_view(View target, View source) {
  if (source.column_step == 1) {
    for (std::size_t row = 0; row < source.rows; ++row) {
      // The processor does not foresee the jump from one short row to the next.
      for (std::size_t i = 0; i < std::min<std::size_t>(source.columns, 128); i += 16)
        __builtin_prefetch(&source(row + 8, i));
      std::copy_n(&source(row, 0), source.columns, &target(row, 0));
    }
    return;
  }
  // Rows that lie a power of two apart share a cache set, so each cache line is read or written all at once.
  constexpr std::size_t kBlock = 16;
  const std::size_t rows = source.rows / kBlock * kBlock, columns = source.columns / kBlock * kBlock;
  for (std::size_t column = 0; column < columns; column += kBlock) {
    for (std::size_t row = 0; row < rows; row += kBlock) {
      alignas(64) float in[kBlock][kBlock], out[kBlock][kBlock];
      for (std::size_t i = 0; i < kBlock; ++i) {
        __builtin_prefetch(&source(row + 2 * kBlock, column + i));
        std::memcpy(in[i], &source(row, column + i), sizeof in[i]);
      }
      for (std::size_t i = 0; i < kBlock; i += 4) {
        for (std::size_t j = 0; j < kBlock; j += 4) transpose_4x4(&out[j][i], kBlock, &in[i][j], kBlock);
      }
      for (std::size_t i = 0; i < kBlock; ++i) std::memcpy(&target(row + i, column), out[i], sizeof out[i]);
    }
  }
  for (std::size_t row = 0; row < source.rows; ++row) {
    for (std::size_t column = row < rows ? columns : 0; column < source.columns; ++column)
      target(row, column) = source(row, column);
  }
}

}  // namespace

Matrix::Matrix(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns) {
  values_.reserve(rows * columns);
#ifdef MADV_HUGEPAGE
  // Small pages would make a fault for every 4 kB, and miss the TLB at every row of a column.
  constexpr std::size_t kHugePage = 2 << 20;
  void* start = values_.data();
  std::size_t bytes = rows * columns * sizeof(float);
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
#endif
  values_.resize(rows * columns);
}

Matrix::Matrix(const View& source) : Matrix(source.rows, source.columns) { copy(view(), source); }

void copy(View target, View source) { copy_view(target, source); }

NOPAL_VECTORISED void add_scaled(float* __restrict y, float factor, const float* __restrict x, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) y[i] += factor * x[i];
}

NOPAL_VECTORISED void scale(std::span<float> values, float factor) {
  for (float& value : values) value *= factor;
}

// Magnitudes order as their bits do, and compilers vectorise an integer maximum.
NOPAL_VECTORISED float largest_magnitude(std::span<const float> values) {
  std::int32_t largest = 0;
  for (const float value : values) largest = std::max(largest, std::bit_cast<std::int32_t>(value) & 0x7fffffff);
  return std::bit_cast<float>(largest);
}

// Floats compare as integers once the negative ones are mirrored, and integers vectorise.
NOPAL_VECTORISED std::pair<float, float> extremes(std::span<const float> values) {
  const auto mirror = [](std::int32_t bits) { return bits < 0 ? bits ^ 0x7fffffff : bits; };
  std::int32_t low = INT32_MAX, high = INT32_MIN;
  for (const float value : values) {
    low = std::min(low, mirror(std::bit_cast<std::int32_t>(value)));
    high = std::max(high, mirror(std::bit_cast<std::int32_t>(value)));
  }
  return {std::bit_cast<float>(mirror(low)), std::bit_cast<float>(mirror(high))};
}

NOPAL_VECTORISED float dot(const float* a, const float* b, std::size_t count) {
  constexpr std::size_t kSums = 32;
  float sums[kSums] = {}, total = 0;
  std::size_t i = 0;
  for (; i + kSums <= count; i += kSums) {
    for (std::size_t lane = 0; lane < kSums; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  for (; i < count; ++i) total += a[i] * b[i];
  for (const float sum : sums) total += sum;
  return total;
}

}  // namespace nopal::convert
