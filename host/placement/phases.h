// What a measured accelerator's prefill means for the rest of a request: for its decode, and for a short prompt.
#pragma once

#include "host/placement/offers.h"
#include "host/placement/placement.h"

namespace nopal::host {

// Adds to an accelerator's prefill what its half-precision KV cache would cost a decode on the CPU.
void charge_for_half_caches(std::span<LayerOffers> prefill, std::span<const LayerOffers> decode);

// For Placement::min_tokens. A backend that the owner asked for has no entry.
std::map<const Backend*, std::uint32_t> find_min_tokens(const Workload& workload, const Offers& layers,
                                                        const Placement& prefill);

}  // namespace nopal::host
