#include "models/convert/matrix.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "plugin-api/kit/layout.h"

namespace nopal::convert {
namespace {

// A strip of each operand stays in the first cache and a tile in the second, while 6 by 16 sums stay in registers.
// The depth is no power of two, or the strips would all fall in the same sets of the cache.
constexpr std::size_t kTile = 192, kDepth = 232, kStripRows = 6, kStripColumns = 16;
constexpr std::size_t kTransposeBlock = 16;

using Sums = float[kStripRows][kStripColumns];

template <class Vector>
NOPAL_INLINE void multiply_strips_with(const float* a, const float* b, std::size_t depth, Sums& result) {
  constexpr std::size_t kLanes = sizeof(Vector) / sizeof(float);
  for (std::size_t first = 0; first < kStripColumns; first += 2 * kLanes) {
    Vector sums[kStripRows][2] = {};
#pragma GCC unroll 4
    for (std::size_t k = 0; k < depth; ++k) {
      Vector left, right;
      std::memcpy(&left, b + k * kStripColumns + first, sizeof left);
      std::memcpy(&right, b + k * kStripColumns + first + kLanes, sizeof right);
#pragma GCC unroll 6
      for (std::size_t row = 0; row < kStripRows; ++row) {
        sums[row][0] += left * a[k * kStripRows + row];
        sums[row][1] += right * a[k * kStripRows + row];
      }
    }
#pragma GCC unroll 6
    for (std::size_t row = 0; row < kStripRows; ++row) {
      const Vector left = sums[row][0], right = sums[row][1];
      std::memcpy(&result[row][first], &left, sizeof left);
      std::memcpy(&result[row][first + kLanes], &right, sizeof right);
    }
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiply_strips_avx2(const float* a, const float* b, std::size_t depth, Sums& result) {
  using Wide = float __attribute__((vector_size(32)));
  multiply_strips_with<Wide>(a, b, depth, result);
}
#endif

void multiply_strips(const float* a, const float* b, std::size_t depth, Sums& result) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_strips_avx2(a, b, depth, result);
#endif
  using Narrow = float __attribute__((vector_size(16)));
  multiply_strips_with<Narrow>(a, b, depth, result);
}

// Copies a view into strips of Width columns, each [row][column], padded with zeros.
template <std::size_t Width>
NOPAL_INLINE void pack(const View source, float* target) {
  const std::size_t whole = source.columns / Width * Width;
  if (source.column_step == 1) {
    for (std::size_t k = 0; k < source.rows; ++k) {
      for (std::size_t first = 0; first < whole; first += kStripColumns) __builtin_prefetch(&source(k + 6, first));
      for (std::size_t first = 0; first < whole; first += Width) {
        std::memcpy(target + first * source.rows + k * Width, &source(k, first), Width * sizeof(float));
      }
    }
  } else {
    for (std::size_t first = 0; first < whole; first += Width) {
      for (std::size_t k = 0; k < source.rows; ++k) {
        __builtin_prefetch(&source(k, first + Width + k % Width));
        for (std::size_t i = 0; i < Width; ++i) target[first * source.rows + k * Width + i] = source(k, first + i);
      }
    }
  }
  for (std::size_t k = 0; whole < source.columns && k < source.rows; ++k) {
    for (std::size_t i = 0; i < Width; ++i) {
      target[whole * source.rows + k * Width + i] = whole + i < source.columns ? source(k, whole + i) : 0;
    }
  }
}

NOPAL_VECTORISED void add_tile(const View& c, const View& a, const View& b, float factor, bool lower_only) {
  thread_local std::vector<float> packed(2 * kTile * kDepth);
  float *left = packed.data(), *right = left + kTile * kDepth;
  for (std::size_t start = 0; start < a.columns; start += kDepth) {
    const std::size_t depth = std::min(kDepth, a.columns - start);
    pack<kStripRows>(a.transposed().row_range(start, depth), left);
    pack<kStripColumns>(b.row_range(start, depth), right);
    for (std::size_t column = 0; column < c.columns; column += kStripColumns) {
      for (std::size_t row = lower_only ? column / kStripRows * kStripRows : 0; row < c.rows; row += kStripRows) {
        for (std::size_t i = 0; i < kStripRows; ++i) __builtin_prefetch(&c(row + i, column + kStripColumns - 1));
        Sums sums;
        multiply_strips(left + row * depth, right + column * depth, depth, sums);
        const std::size_t count = std::min(kStripColumns, c.columns - column);
        for (std::size_t i = 0; i < std::min(kStripRows, c.rows - row); ++i) {
          float* __restrict target = &c(row + i, column);
          if (count == kStripColumns) {
            for (std::size_t j = 0; j < kStripColumns; ++j) target[j] += factor * sums[i][j];
          } else {
            for (std::size_t j = 0; j < count; ++j) target[j] += factor * sums[i][j];
          }
        }
      }
    }
  }
}

void add_tiles(host::ThreadTeam& team, const View& c, const View& a, const View& b, float factor, bool lower_only) {
  const std::size_t across = kit::ceil_div(c.columns, kTile);
  parallel(team, kit::ceil_div(c.rows, kTile) * across, [&](std::size_t task) {
    const std::size_t row = task / across * kTile, column = task % across * kTile;
    if (lower_only && column > row) return;
    const std::size_t rows = std::min(kTile, c.rows - row), columns = std::min(kTile, c.columns - column);
    add_tile(c.row_range(row, rows).column_range(column, columns), a.row_range(row, rows),
             b.column_range(column, columns), factor, lower_only && row == column);
  });
}

}  // namespace

Matrix::Matrix(const View& source) : Matrix(source.rows, source.columns) {
  const std::size_t block = source.column_step == 1 ? columns_ : kTransposeBlock;
  for (std::size_t first = 0; first < columns_; first += block) {
    const std::size_t end = std::min(columns_, first + block);
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t column = first; column < end; ++column) (*this)[row][column] = source(row, column);
    }
  }
}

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

void add_product(host::ThreadTeam& team, const View& c, const View& a, const View& b, float factor) {
  add_tiles(team, c, a, b, factor, false);
}

void add_gram(host::ThreadTeam& team, const View& c, const View& x, float factor) {
  add_tiles(team, c, x.transposed(), x, factor, true);
  parallel(team, kit::ceil_div(c.rows, kTransposeBlock), [&](std::size_t block) {
    const std::size_t first = block * kTransposeBlock, end = std::min(c.rows, first + kTransposeBlock);
    for (std::size_t row = 0; row < end; ++row) {
      for (std::size_t column = std::max(first, row + 1); column < end; ++column) c(row, column) = c(column, row);
    }
  });
}

}  // namespace nopal::convert
