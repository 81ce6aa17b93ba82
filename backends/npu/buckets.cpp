#include "backends/npu/buckets.h"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "plugin-api/kit/ops.h"

namespace nopal::npu {
namespace {

// A longer step is a prefill's.
constexpr std::uint32_t kMaxDecodeTokens = 8;

// NPUs work in tiles, and some refuse other lengths.
std::uint32_t padded(std::uint32_t size) { return static_cast<std::uint32_t>(kit::round_up(size, 32)); }

std::span<const kit::Op> ops_of(const npl_span& span) { return {span.ops, span.op_count}; }

// How many positions before `position` an attention reads.
std::uint32_t reach_of(const npl_state& state, std::uint32_t position) {
  return state.kind == NPL_STATE_RING ? std::min(position, state.window - 1) : position;
}

std::uint32_t past_needed(const npl_span& span, std::uint32_t position) {
  std::uint32_t most = 0;
  for (const kit::Op op : ops_of(span)) {
    if (kit::is_attention(*op) && op->state->kind != NPL_STATE_READ_ONLY)
      most = std::max(most, reach_of(*op->state, position));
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
  if (state.kind == NPL_STATE_READ_ONLY) return read_only;
  return state.kind == NPL_STATE_RING ? std::min(past, padded(state.window - 1)) : past;
}

bool looks_ahead(const npl_op& op) {
  return kit::is_attention(op) && op.state->kind == NPL_STATE_APPENDED &&
         kit::parameters<npl_attention>(op).causal == 0;
}

kit::PositionRange past_positions(const npl_state& state, const npl_sequence& step) {
  if (state.kind == NPL_STATE_READ_ONLY) return {0, step.states[state.id]->length};
  return {step.position - reach_of(state, step.position), step.position};
}

std::vector<Bucket> plan_buckets(const npl_span& span, std::span<const std::uint32_t> token_sizes,
                                 std::span<const std::uint32_t> context_sizes) {
  const npl_limits& limits = *span.limits;
  const auto has = [&](auto test) { return std::ranges::any_of(ops_of(span), [&](kit::Op op) { return test(*op); }); };
  // An encoder brings its sequence in one step, so it has no past and no single tokens.
  const bool is_encoder = limits.context <= limits.tokens && has(looks_ahead);
  const bool needs_whole_steps =
      has([](const npl_op& op) { return looks_ahead(op) || kit::has_flag(op, kit::kNeedsWholeSequence); });
  const bool reads_others =
      has([](const npl_op& op) { return op.state != nullptr && op.state->kind == NPL_STATE_READ_ONLY; });
  const std::uint32_t phases = NPL_HAS(&span, npl_span, phases) ? span.phases : 0;

  std::vector<std::uint32_t> sizes = sizes_up_to(token_sizes, std::max(limits.tokens, 1U));
  const auto first_long = std::ranges::upper_bound(sizes, kMaxDecodeTokens);
  if (is_encoder || phases == NPL_PHASE_PREFILL) {
    sizes.erase(sizes.begin(), std::min(first_long, sizes.end() - 1));
  } else if (phases == NPL_PHASE_DECODE && !needs_whole_steps) {
    sizes.erase(std::max(first_long, sizes.begin() + 1), sizes.end());
  }
  const std::uint32_t deepest = is_encoder ? 0 : past_needed(span, std::max(limits.context, 1U) - 1);
  const std::uint32_t read_only = reads_others ? padded(std::max(limits.context, 1U)) : 0;

  std::vector<Bucket> buckets;
  for (const std::uint32_t tokens : sizes) {
    for (const std::uint32_t past : sizes_up_to(context_sizes, deepest)) {
      buckets.push_back({tokens, std::clamp(limits.wanted, 1U, tokens), past, read_only});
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
