#include "host/placement/reasons.h"

#include <algorithm>

namespace nopal::host {
namespace {

std::string time_text(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.3g} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.3g} ms", seconds * 1e3) : fmt::format("{:.3g} s", seconds);
}

const char* basis_text(Basis basis) {
  return basis == Basis::kMeasured ? "measured" : basis == Basis::kClaimed ? "its own estimate" : "unmeasured";
}

std::string cost_text(const Offer& offer) {
  const std::string penalty = offer.decode_penalty > 0 ? fmt::format(", with {} for a half-precision cache in decode",
                                                                     time_text(offer.decode_penalty))
                                                       : "";
  return fmt::format("{} ({}{})", time_text(offer.seconds), basis_text(offer.basis), penalty);
}

bool is_guess(const Offer& offer) { return !offer.backend->is_cpu() && offer.basis == Basis::kAssumed; }

std::string describe_refusal(const Offer& offer) {
  const std::size_t declined = offer.op_seconds.size() - offer.taken;
  if (declined == 1) return fmt::format("{} declined {}", offer.backend->name(), offer.declined);
  return fmt::format("{} declined {} of {} ops, first {}", offer.backend->name(), declined, offer.op_seconds.size(),
                     offer.declined);
}

std::string describe_full(const Workload& workload, const Backend& backend) {
  return fmt::format("the {:.6g} MB of {} are taken", static_cast<double>(workload.memory_budget(backend)) / 1e6,
                     backend.name());
}

// Why the backend is not eligible. Empty if it is.
std::string describe_exclusion(const Workload& workload, const Backend& backend) {
  const auto exclusion = std::ranges::find(workload.exclusions, &backend, &BackendExclusion::backend);
  if (exclusion != workload.exclusions.end()) return fmt::format("{} {}", backend.name(), exclusion->reason);
  if (backend.has_hung()) return fmt::format("{} has hung", backend.name());
  return backend.has_lost_device() ? fmt::format("{} has lost its device", backend.name()) : "";
}

std::string compare(const Workload& workload, const LayerOffers& layer, const Offer& chosen,
                    std::span<const std::uint64_t> memory_left) {
  const Goal goal = workload.runtime.settings().goal;
  const auto weighed = [&](const Offer& offer) { return offer.seconds * weight_of(goal, *offer.backend); };
  const Offer* alternative = nullptr;
  for (const Offer& offer : layer.offers) {
    if (&offer == &chosen || !offer.is_viable() || offer.backend->device().kind == NPL_DEVICE_LAST_RESORT) continue;
    if (alternative == nullptr || weighed(offer) < weighed(*alternative)) alternative = &offer;
  }
  const bool is_last_resort = chosen.backend->device().kind == NPL_DEVICE_LAST_RESORT;
  if (alternative == nullptr) {
    const std::string role = is_last_resort ? "the last resort" : "the only fast backend that takes it";
    return chosen.basis == Basis::kMeasured ? fmt::format("{}: {}", role, cost_text(chosen)) : role;
  }

  const char* other = alternative->backend->name();
  const auto& backends = workload.runtime.backends();
  const bool is_full =
      alternative->memory > memory_left[std::ranges::find(backends, alternative->backend) - backends.begin()];
  if (is_full && (is_last_resort || weighed(*alternative) < weighed(chosen)))
    return describe_full(workload, *alternative->backend);
  if (weighed(*alternative) == weighed(chosen))
    return fmt::format("ties with {}, and is preferred or avoids a change of backend", other);
  if (weighed(*alternative) < weighed(chosen)) {
    return fmt::format(
        "{} would take {} against {}, but launching it and moving data cost {}", other, cost_text(*alternative),
        cost_text(chosen),
        time_text(std::max(alternative->launch_seconds, chosen.launch_seconds) + layer.boundary_seconds));
  }
  if (is_guess(*alternative)) return fmt::format("{} is not measured on this layer", other);
  if (chosen.seconds > alternative->seconds) {
    return fmt::format("saves energy: {} against {} on {}", cost_text(chosen), cost_text(*alternative), other);
  }
  return fmt::format("cheapest by {}: {} against {} on {}", time_text(alternative->seconds - chosen.seconds),
                     cost_text(chosen), cost_text(*alternative), other);
}

}  // namespace

std::string explain_choice(const Workload& workload, const LayerOffers& layer, const Offer& chosen,
                           std::span<const std::uint64_t> memory_left) {
  const char* wish = layer.pin != nullptr ? "pinned" : layer.is_compiled_ahead ? "compiled ahead" : "asked for";
  std::string reason;
  if (layer.wanted.empty()) {
    reason = compare(workload, layer, chosen, memory_left);
  } else if (chosen.backend->name() != layer.wanted) {
    return fmt::format("{} is {}, but {}", layer.wanted, wish, explain_broken_pin(workload, layer));
  } else {
    reason = layer.pin != nullptr && !layer.pin->origin.empty() ? "pinned at " + layer.pin->origin : wish;
  }
  const auto helper = std::ranges::find_if(chosen.runners, [&](const Offer* runner) { return runner != &chosen; });
  if (helper != chosen.runners.end()) reason += fmt::format("; shared with {}", (*helper)->backend->name());
  return reason + list_refusals(workload, layer);
}

std::string explain_broken_pin(const Workload& workload, const LayerOffers& layer) {
  const Backend* backend = workload.runtime.find(layer.wanted);
  if (backend == nullptr) return workload.runtime.explain_absence(layer.wanted);
  const Offer* offer = layer.offer_of(layer.wanted);
  if (offer == nullptr) return describe_exclusion(workload, *backend);
  return offer->is_viable() ? describe_full(workload, *backend) : describe_refusal(*offer);
}

std::string list_refusals(const Workload& workload, const LayerOffers& layer) {
  std::string text;
  for (const Offer& offer : layer.offers) {
    if (!offer.is_whole()) text += "; " + describe_refusal(offer);
  }
  for (const Backend* backend : workload.runtime.backends()) {
    if (const std::string exclusion = describe_exclusion(workload, *backend); !exclusion.empty())
      text += "; " + exclusion;
  }
  return text;
}

}  // namespace nopal::host
