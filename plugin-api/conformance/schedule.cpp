#include "plugin-api/conformance/schedule.h"

#include <algorithm>

#include "plugin-api/kit/ops.h"

namespace nopal::conformance {

Schedule steps_of(const std::vector<std::uint32_t>& token_counts, std::uint32_t position) {
  Schedule schedule;
  for (const std::uint32_t tokens : token_counts) {
    schedule.push_back({{{0, position, tokens, tokens}}});
    position += tokens;
  }
  return schedule;
}

Schedule every_token_count() { return steps_of({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 17, 33, 65, 120}); }

Schedule mixed_batches() {
  return {{{{0, 0, 5, 1}, {1, 0, 17, 0}, {2, 0, 1, 1}}},
          {{{1, 17, 50, 3}, {0, 5, 1, 1}}},
          {{{2, 1, 1, 1}, {0, 6, 1, 1}, {1, 67, 1, 1}}},
          {{{0, 7, 9, 0}, {2, 2, 3, 0}}},
          {{{2, 5, 4, 4}, {1, 68, 2, 0}, {0, 16, 3, 2}}}};
}

Schedule fit_to(const npl_device& device, const Schedule& schedule) {
  const std::uint32_t most_sequences = device.max_sequences > 0 ? device.max_sequences : UINT32_MAX;
  const std::uint32_t most_tokens =
      device.token_bucket_count > 0 ? device.token_buckets[device.token_bucket_count - 1] : UINT32_MAX;
  Schedule fitted;
  for (const Step& step : schedule) {
    std::uint32_t room = 0;
    for (Slice rest : step.slices) {
      while (rest.tokens > 0) {
        if (room == 0 || fitted.back().slices.size() == most_sequences) {
          fitted.push_back({{}, step.on_reference});
          room = most_tokens;
        }
        Slice& part = fitted.back().slices.emplace_back(rest);
        part.tokens = std::min(rest.tokens, room);
        rest.position += part.tokens;
        rest.tokens -= part.tokens;
        rest.wanted = std::min(rest.wanted, rest.tokens);
        part.wanted -= rest.wanted;
        room -= part.tokens;
      }
    }
  }
  return fitted;
}

npl_limits limits_of(const Schedule& schedule) {
  npl_limits limits = kit::make_limits(1, 1, 1, 1);
  for (const Step& step : schedule) {
    std::uint32_t tokens = 0, wanted = 0;
    for (const Slice& slice : step.slices) {
      tokens += slice.tokens;
      wanted += slice.wanted;
      limits.context = std::max(limits.context, slice.position + slice.tokens);
    }
    limits.tokens = std::max(limits.tokens, tokens);
    limits.wanted = std::max(limits.wanted, wanted);
    limits.sequences = std::max<std::uint32_t>(limits.sequences, step.slices.size());
  }
  return limits;
}

}  // namespace nopal::conformance
