// What each backend would do with each layer, and at what cost.
#pragma once

#include <string>
#include <vector>

#include "host/placement/workload.h"

namespace nopal::host {

enum class Basis { kAssumed, kClaimed, kMeasured };

// One way to run a layer: on this backend, with CPU backends running the ops that it declines.
struct Offer {
  const Backend* backend;
  std::vector<double> op_seconds;  // 0 where it declines
  std::size_t taken = 0;
  std::string declined;  // the first op that it declines, and why
  bool needs_half_state = false;
  std::uint64_t memory = 0;
  double launch_seconds = 0;

  std::vector<const Offer*> runners;  // for each op; empty if this is no way to run the layer
  double seconds = 0;                 // of the whole layer, with the changes of backend within it
  Basis basis = Basis::kAssumed;
  LayerTimes measured;
  double decode_penalty = 0;  // the part of `seconds` that stands for slowing the CPU's decode

  bool is_whole() const { return taken == op_seconds.size(); }
  bool is_viable() const { return !runners.empty(); }
};

struct LayerOffers {
  Layer layer;
  Phase phase;  // that it is planned as
  npl_limits typical;
  const Pin* pin = nullptr;
  std::string_view wanted;         // the backend that is pinned or asked for, if any
  bool is_compiled_ahead = false;  // for `wanted`
  double boundary_seconds = 0;
  std::vector<Offer> offers;

  const Offer* offer_of(std::string_view backend) const;
  // Null if no vector CPU can run the layer.
  const Offer* fastest_on_cpu() const;
};

using Offers = ByPhase<std::vector<LayerOffers>>;

// Queries every eligible backend about every op. The offers point into each other, so move them and do not copy them.
Offers collect_offers(const Workload& workload);

// The weight of one second on this backend, under the goal.
double weight_of(Goal goal, const Backend& backend);

// Whether the op's state could change from int8 to half precision. A read-only state has the type of its source.
bool has_negotiable_state(const npl_op& op);

// `shape` is the fingerprint of the workload's ops.
Key measurement_key(const Workload& workload, Key shape, const Backend& backend);
// Names the entry of an artifact that has a byte for each layer: the NPL_PHASE_* for which this backend compiled it.
Key compiled_layers_key(const Backend& backend, std::span<const kit::Op> ops);

}  // namespace nopal::host
