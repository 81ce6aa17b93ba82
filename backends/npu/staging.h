// Moves one step between the host's buffers and pages, and a graph's padded tensors.
#pragma once

#include <span>

#include "backends/npu/buckets.h"
#include "backends/npu/constant.h"
#include "backends/npu/elements.h"
#include "backends/npu/ports.h"

namespace nopal::npu {

// As much of a run's step as one graph takes.
struct Piece {
  npl_sequence step;
  std::uint32_t tokens_before = 0;
  std::uint32_t wanted_before = 0;
};

class Staging {
 public:
  // `row` has room for the floats that `row_floats` asks.
  Staging(const npl_span& span, const npl_run& run, const Piece& piece, const Bucket& bucket, float* row)
      : span_(span), run_(run), piece_(piece), step_(piece.step), bucket_(bucket), row_(row) {}

  static std::size_t row_floats(const npl_span& span);

  // Any but a kPast.
  void fill(const Feed& feed, const Shape& shape, Elements input) const;
  // `output` counts the span's.
  void take(std::size_t output, Elements values, float scale) const;
  void store(const Store& store, Elements keys, Elements values) const;
  void store(const History& history, Elements rows) const;

 private:
  std::uint32_t rows(std::uint32_t kind) const { return kind == NPL_ROWS_TOKENS ? step_.tokens : step_.wanted; }
  std::uint32_t position(std::uint32_t kind, std::uint32_t row) const;
  // In a buffer of the run, the values of the earlier pieces.
  std::size_t values_before(const npl_tensor& tensor) const;
  const float* fixed_state(const npl_state& state) const;

  void fill_rows(const Feed& feed, std::size_t width, Elements input) const;
  void fill_angles(const Feed& feed, Elements input) const;
  void fill_mask(const Feed& feed, const Shape& shape, Elements input) const;
  void fill_distances(const Feed& feed, const Shape& shape, Elements input) const;

  const npl_span& span_;
  const npl_run& run_;
  const Piece& piece_;
  const npl_sequence& step_;
  const Bucket& bucket_;
  float* row_;
};

}  // namespace nopal::npu
