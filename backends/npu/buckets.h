// The fixed sizes that a span is compiled for, and which of them a step is padded to.
#pragma once

#include <nopal/plugin.h>

#include <cstdint>
#include <span>
#include <vector>

#include "plugin-api/kit/layout.h"

namespace nopal::npu {

struct Bucket {
  std::uint32_t rows(std::uint32_t kind) const { return kind == NPL_ROWS_TOKENS ? tokens : wanted; }
  // The room for earlier positions of a state. A ring needs no more than its window.
  std::uint32_t past_of(const npl_state& state) const;

  std::uint32_t tokens;
  std::uint32_t wanted;
  std::uint32_t past;
  std::uint32_t read_only;  // the positions of a read-only state
};

// Whether it is an attention in which a token sees those after it, as in an encoder.
bool looks_ahead(const npl_op& op);

// Those that the step reads from a state, besides its own.
kit::PositionRange past_positions(const npl_state& state, const npl_sequence& step);

// Those of the device's sizes that the span's limits can reach and its phases need, smallest first.
std::vector<Bucket> plan_buckets(const npl_span& span, std::span<const std::uint32_t> token_sizes,
                                 std::span<const std::uint32_t> context_sizes);

// The index of the smallest that holds the step.
std::size_t choose_bucket(const npl_span& span, std::span<const Bucket> buckets, const npl_sequence& step);

}  // namespace nopal::npu
