// Moves one step between the host's buffers and pages, and a graph's padded half-precision tensors.
#pragma once

#include <span>

#include "backends/npu/buckets.h"
#include "backends/npu/constant.h"
#include "backends/npu/ports.h"

namespace nopal::npu {

class Staging {
 public:
  // `row` has room for the floats that `row_floats` asks.
  Staging(const npl_run& run, const Bucket& bucket, float* row)
      : run_(run), step_(*run.sequences[0]), bucket_(bucket), row_(row) {}

  static std::size_t row_floats(const npl_span& span);

  void fill(const Feed& feed, const Shape& shape, Half* input) const;
  void take(const npl_tensor& tensor, const Half* output, float scale, float* values) const;
  void store(const Store& store, std::span<Half* const> outputs) const;

 private:
  std::uint32_t rows(std::uint32_t kind) const { return kind == NPL_ROWS_TOKENS ? step_.tokens : step_.wanted; }
  std::uint32_t position(std::uint32_t kind, std::uint32_t row) const;
  std::uint32_t first_seen(const npl_state& state) const;

  void fill_rows(const Feed& feed, std::size_t width, Half* input) const;
  void fill_angles(const Feed& feed, Half* input) const;
  void fill_mask(const Feed& feed, const Shape& shape, Half* input) const;
  void fill_history(const Feed& feed, const Shape& shape, Half* input) const;

  const npl_run& run_;
  const npl_sequence& step_;
  const Bucket& bucket_;
  float* row_;
};

}  // namespace nopal::npu
