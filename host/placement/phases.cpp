#include "host/placement/phases.h"

#include <algorithm>
#include <cmath>

namespace nopal::host {
namespace {

// The assumed length of an answer, as a fraction of its prompt's.
constexpr double kAnswerShare = 0.5;

// What a step of this length amounts to on the device.
double padded_tokens(const Backend& backend, std::uint32_t tokens) {
  const std::span buckets(backend.device().token_buckets, backend.device().token_bucket_count);
  const std::uint32_t rest = (tokens - 1) % backend.capacity().tokens + 1;
  const auto bucket = std::ranges::lower_bound(buckets, rest);
  return tokens - rest + (bucket != buckets.end() ? *bucket : rest);
}

// Interpolates between the two steps that were measured.
double seconds_for(const Offer& offer, std::uint32_t tokens, std::uint32_t most) {
  const double least = padded_tokens(*offer.backend, 1), range = padded_tokens(*offer.backend, most) - least;
  const double share = range > 0 ? (padded_tokens(*offer.backend, tokens) - least) / range : 1;
  return offer.measured.decode + share * (offer.measured.prefill - offer.measured.decode);
}

bool wins_step(const Workload& workload, std::span<const LayerOffers> layers, const Placement& prefill,
               const Backend& backend, std::uint32_t tokens) {
  double here = 0, on_cpu = 0;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (prefill.layers[i].backend != &backend) continue;
    const Offer *offer = layers[i].offer_of(backend.name()), *cpu = layers[i].fastest_on_cpu();
    if (cpu == nullptr || offer->basis != Basis::kMeasured || cpu->basis != Basis::kMeasured) return true;
    if (i == 0 || prefill.layers[i - 1].backend != &backend) here += offer->launch_seconds;
    here += seconds_for(*offer, tokens, workload.limits.tokens);
    on_cpu += seconds_for(*cpu, tokens, workload.limits.tokens);
  }
  return here * weight_of(workload.runtime.settings().goal, backend) <= on_cpu;
}

}  // namespace

void charge_for_half_caches(std::span<LayerOffers> prefill, std::span<const LayerOffers> decode) {
  for (std::size_t i = 0; i < prefill.size(); ++i) {
    const Offer* cpu = decode[i].fastest_on_cpu();
    if (cpu == nullptr || decode[i].phase != Phase::kDecode || cpu->measured.half_decode == 0) continue;
    for (Offer& offer : prefill[i].offers) {
      const Offer* decoding = decode[i].offer_of(offer.backend->name());
      if (!offer.needs_half_state || decoding == nullptr) continue;
      const double with_half = std::min(
          cpu->measured.half_decode, decoding->is_viable() ? decoding->seconds + decoding->launch_seconds : HUGE_VAL);
      offer.decode_penalty = std::max(with_half - cpu->seconds, 0.0) * kAnswerShare * prefill[i].typical.tokens;
      offer.seconds += offer.decode_penalty;
    }
  }
}

std::map<const Backend*, std::uint32_t> find_min_tokens(const Workload& workload, const Offers& layers,
                                                        const Placement& prefill) {
  std::map<const Backend*, std::uint32_t> found;
  for (const Backend* backend : workload.runtime.backends()) {
    const auto wants_it = [&](const LayerOffers& layer) { return layer.wanted == backend->name(); };
    if (backend->is_cpu() || std::ranges::any_of(layers.prefill, wants_it) ||
        std::ranges::any_of(layers.decode, wants_it))
      continue;
    // A device that pads may win with one token and lose with two, so the search goes down from the largest step.
    std::uint32_t tokens = workload.limits.tokens;
    while (tokens > 1 && wins_step(workload, layers.prefill, prefill, *backend, tokens - 1)) --tokens;
    if (tokens > 1) found[backend] = tokens;
  }
  return found;
}

}  // namespace nopal::host
