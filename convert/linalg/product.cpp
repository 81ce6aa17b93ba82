// Matrix products. A slice of each operand is rounded to int16 and packed into strips, which are then multiplied in
// tiles.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <memory>

#include "convert/linalg/matrix.h"
#include "convert/linalg/strip_product.h"
#include "plugin-api/kit/layout.h"

namespace nopal::convert {
namespace {

// At this depth a strip fits the L1 cache, and the strips of one side of a tile fit L2.
constexpr std::size_t kSliceDepth = 512, kTile = 192;
// Each vector is scaled to this norm. No value can then overflow 16 bits, nor any dot product 32.
constexpr float kNorm = 32000;
// Adding this rounds a float to an integer, and leaves that in its low bits.
constexpr float kRounder = 0x1.8p23F;
// Vectors are packed this many at a time, which is a whole number of strips of either operand.
constexpr std::size_t kChunk = 96;

// One slice of an operand, as [strip][pair][vector of the strip].
struct Packed {
  Packed(std::size_t vectors, std::size_t depth)
      : storage(new Pair[kit::round_up(vectors, kChunk) * kit::ceil_div(depth, 2) + kStripColumns]),
        pairs(storage.get() + (0 - reinterpret_cast<std::uintptr_t>(storage.get())) % 64 / sizeof(Pair)),
        scales(kit::round_up(vectors, kChunk)) {}

  std::unique_ptr<Pair[]> storage;
  Pair* pairs;  // aligned to a cache line
  std::vector<float> scales;
};

// `values` is [depth][kChunk], with an even depth.
template <std::size_t Width>
NOPAL_INLINE void round_chunk(const float* values, std::size_t depth, Pair* pairs, float* scales) {
  float powers[kChunk] = {}, factors[kChunk];
  for (const float* row = values; row != values + depth * kChunk; row += kChunk) {
    for (std::size_t i = 0; i < kChunk; ++i) powers[i] += row[i] * row[i];
  }
  for (std::size_t i = 0; i < kChunk; ++i) {
    // The floor covers squares that underflowed.
    scales[i] = std::sqrt(powers[i] + 1e-35F) / kNorm;
    factors[i] = 1 / scales[i];
  }
  for (std::size_t k = 0; k < depth; k += 2) {
    Pair row[kChunk];
    for (std::size_t i = 0; i < kChunk; ++i) {
      row[i] = (std::bit_cast<Pair>(values[k * kChunk + i] * factors[i] + kRounder) & 0xffffU) |
               std::bit_cast<Pair>(values[(k + 1) * kChunk + i] * factors[i] + kRounder) << 16;
    }
    for (std::size_t i = 0; i < kChunk; i += Width)
      std::memcpy(pairs + (i * depth + k * Width) / 2, row + i, sizeof(Pair) * Width);
  }
}

// If a function with clones called this, Clang would leave the destructor undefined.
Matrix& chunk_buffer() {
  thread_local Matrix values(kSliceDepth, kChunk);
  return values;
}

// Packs the chunk of `slice`'s columns that starts at `first`.
NOPAL_VECTORISED void pack_chunk(View slice, std::size_t first, std::size_t width, Packed& packed, Matrix& values) {
  const std::size_t depth = kit::round_up(slice.rows, 2), count = std::min(kChunk, slice.columns - first);
  std::fill(values[count < kChunk ? 0 : slice.rows], values[depth], 0.0F);
  copy(values.view(), slice.column_range(first, count));
  Pair* pairs = packed.pairs + first * depth / 2;
  if (width == kStripRows) return round_chunk<kStripRows>(values[0], depth, pairs, &packed.scales[first]);
  round_chunk<kStripColumns>(values[0], depth, pairs, &packed.scales[first]);
}

NOPAL_VECTORISED void add_tile(View c, std::size_t first_row, std::size_t first_column, const Packed& a,
                               const Packed& b, std::size_t pairs, float factor, bool lower_only) {
  const std::size_t end_row = std::min(c.rows, first_row + kTile),
                    end_column = std::min(c.columns, first_column + kTile);
  for (std::size_t row = first_row; row < end_row; row += kStripRows) {
    const std::size_t rows = std::min(kStripRows, end_row - row);
    for (std::size_t column = first_column; column < (lower_only ? std::min(end_column, row + rows) : end_column);
         column += kStripColumns) {
      const std::size_t count = std::min(kStripColumns, end_column - column);
      for (std::size_t i = 0; i < rows; ++i) __builtin_prefetch(&c(row + i, column + count - 1));
      alignas(64) StripSums sums;
      multiply_strips(a.pairs + row * pairs, b.pairs + column * pairs, pairs, sums);
      const float* __restrict scales = &b.scales[column];
      for (std::size_t i = 0; i < rows; ++i) {
        float* __restrict target = &c(row + i, column);
        const float row_scale = factor * a.scales[row + i];
        const auto add = [&](std::size_t j) { target[j] += static_cast<float>(sums[i][j]) * scales[j] * row_scale; };
        if (count == kStripColumns) {
#pragma GCC unroll 1  // so that it is vectorised, not unrolled
          for (std::size_t j = 0; j < kStripColumns; ++j) add(j);
        } else {
          for (std::size_t j = 0; j < count; ++j) add(j);
        }
      }
    }
  }
}

// Copies a tile of the lower triangle to the upper one, while it is still in the cache.
void mirror_tile(const View& c, std::size_t row, std::size_t column) {
  const View tile =
      c.row_range(row, std::min(kTile, c.rows - row)).column_range(column, std::min(kTile, c.columns - column));
  if (column < row) return copy(c.row_range(column, tile.columns).column_range(row, tile.rows), tile.transposed());
  for (std::size_t i = 0; i < tile.rows; ++i) {
    for (std::size_t j = 0; j < i; ++j) tile(j, i) = tile(i, j);
  }
}

void add_slices(host::ThreadTeam& team, const View& c, const View& a, const View& b, float factor, bool lower_only) {
  if (c.rows == 0 || c.columns == 0 || a.columns == 0) return;
  const std::size_t step = kit::round_up(kit::ceil_div(a.columns, kit::ceil_div(a.columns, kSliceDepth)), 2);
  const std::size_t left_chunks = kit::ceil_div(c.rows, kChunk), across = kit::ceil_div(c.columns, kTile);
  Packed left(c.rows, step), right(c.columns, step);
  for (std::size_t start = 0; start < a.columns; start += step) {
    const std::size_t depth = std::min(step, a.columns - start);
    parallel(team, left_chunks + kit::ceil_div(c.columns, kChunk), [&](std::size_t chunk) {
      if (chunk < left_chunks)
        return pack_chunk(a.transposed().row_range(start, depth), chunk * kChunk, kStripRows, left, chunk_buffer());
      pack_chunk(b.row_range(start, depth), (chunk - left_chunks) * kChunk, kStripColumns, right, chunk_buffer());
    });
    const std::size_t down = kit::ceil_div(c.rows, kTile);
    parallel(team, down * across, [&](std::size_t tile) {
      const std::size_t row = tile % down * kTile, column = tile / down * kTile;
      if (lower_only && column > row) return;
      add_tile(c, row, column, left, right, kit::ceil_div(depth, 2), factor, lower_only);
      if (lower_only && start + depth == a.columns) mirror_tile(c, row, column);
    });
  }
}

}  // namespace

void add_product(host::ThreadTeam& team, const View& c, const View& a, const View& b, float factor) {
  add_slices(team, c, a, b, factor, false);
}

void add_gram(host::ThreadTeam& team, const View& c, const View& x, float factor) {
  add_slices(team, c, x.transposed(), x, factor, true);
}

}  // namespace nopal::convert
