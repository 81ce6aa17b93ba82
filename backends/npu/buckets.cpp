#include "backends/npu/buckets.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "plugin-api/kit/layout.h"
#include "plugin-api/kit/ops.h"

namespace nopal::npu {
namespace {

// NPUs work in tiles, and some refuse other lengths.
std::uint32_t padded(std::uint32_t size) { return static_cast<std::uint32_t>(kit::round_up(size, 32)); }

std::span<const kit::Op> ops_of(const npl_span& span) { return {span.ops, span.op_count}; }

// How many positions before `position` the span's attention reads.
std::uint32_t past_needed(const npl_span& span, std::uint32_t position) {
  std::uint32_t most = 0;
  for (const kit::Op op : ops_of(span)) {
    if (op->kind != NPL_OP_ATTENTION) continue;
    most = std::max(most, op->state->kind == NPL_STATE_RING ? std::min(position, op->state->window - 1) : position);
  }
  return most;
}

// The sizes up to the first that holds `limit`, which shrinks to fit.
std::vector<std::uint32_t> sizes_up_to(std::span<const std::uint32_t> sizes, std::uint32_t limit) {
  std::vector<std::uint32_t> result;
  for (const std::uint32_t size : sizes) {
    result.push_back(std::min(size, padded(limit)));
    if (size >= limit) break;
  }
  return result;
}

}  // namespace

std::uint32_t Bucket::past_of(const npl_state& state) const {
  return state.kind == NPL_STATE_RING ? std::min(past, padded(state.window - 1)) : past;
}

bool looks_ahead(const npl_op& op) {
  return op.kind == NPL_OP_ATTENTION && op.state->kind == NPL_STATE_APPENDED &&
         kit::parameters<npl_attention>(op).causal == 0;
}

std::vector<Bucket> plan_buckets(const npl_span& span, std::span<const std::uint32_t> token_sizes,
                                 std::span<const std::uint32_t> context_sizes) {
  const npl_limits& limits = *span.limits;
  // An encoder brings its sequence in one step, so it has no past and no single tokens.
  const bool is_encoder =
      limits.context <= limits.tokens && std::ranges::any_of(ops_of(span), [](kit::Op op) { return looks_ahead(*op); });
  if (is_encoder && token_sizes.size() > 1 && token_sizes[0] == 1) token_sizes = token_sizes.subspan(1);
  const std::uint32_t deepest = is_encoder ? 0 : past_needed(span, std::max(limits.context, 1U) - 1);

  std::vector<Bucket> buckets;
  for (const std::uint32_t tokens : sizes_up_to(token_sizes, std::max(limits.tokens, 1U))) {
    for (const std::uint32_t past : sizes_up_to(context_sizes, deepest)) {
      buckets.push_back({tokens, std::clamp(limits.wanted, 1U, tokens), past});
    }
  }
  return buckets;
}

std::size_t choose_bucket(const npl_span& span, std::span<const Bucket> buckets, const npl_sequence& step) {
  const std::uint32_t past = past_needed(span, step.position);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    if (step.tokens <= buckets[i].tokens && past <= buckets[i].past) return i;
  }
  throw std::runtime_error("no bucket holds " + std::to_string(step.tokens) + " tokens at position " +
                           std::to_string(step.position));
}

}  // namespace nopal::npu
