#include "host/placement/placement.h"

#include <algorithm>
#include <cmath>

#include "host/placement/phases.h"
#include "host/placement/planner.h"
#include "host/placement/reasons.h"

namespace nopal::host {
namespace {

std::string list_unavailable(const Runtime& runtime) {
  std::string text;
  for (const Candidate& candidate : runtime.candidates()) {
    if (!candidate.backend) text += fmt::format("; {} is unavailable: {}", candidate.name, candidate.reason);
  }
  return text;
}

std::size_t index_of(const Runtime& runtime, const Backend* backend) {
  return std::ranges::find(runtime.backends(), backend) - runtime.backends().begin();
}

std::int64_t nanoseconds(double seconds) { return std::llround(seconds * 1e9); }

bool is_last_resort(const Offer* offer) { return offer->backend->device().kind == NPL_DEVICE_LAST_RESORT; }

planner::Option make_option(const Runtime& runtime, const LayerOffers& layer, const Offer& offer) {
  const std::size_t backend = index_of(runtime, offer.backend);
  const Offer& first = *offer.runners.front();
  const planner::Cost cost{
      .broken_pins = !layer.wanted.empty() && offer.backend->name() != layer.wanted,
      .last_resort_ops = static_cast<std::uint32_t>(std::ranges::count_if(offer.runners, is_last_resort)),
      .nanoseconds = nanoseconds(offer.seconds * weight_of(runtime.settings().goal, *offer.backend)),
      .rank = static_cast<std::uint32_t>(backend),
  };
  return {backend,
          index_of(runtime, first.backend),
          index_of(runtime, offer.runners.back()->backend),
          cost,
          nanoseconds(first.launch_seconds * weight_of(runtime.settings().goal, *first.backend)),
          offer.memory};
}

planner::Stage make_stage(const Workload& workload, const LayerOffers& layer) {
  planner::Stage stage{{}, nanoseconds(layer.boundary_seconds)};
  // Unless it is pinned, a last-resort backend gets a whole layer only if every other backend could run out of memory.
  const bool has_sure_way = std::ranges::any_of(layer.offers, [](const Offer& offer) {
    return offer.is_viable() && !is_last_resort(&offer) && offer.backend->memory_budget() == UINT64_MAX;
  });
  for (const Offer& offer : layer.offers) {
    const bool is_needless = has_sure_way && is_last_resort(&offer) && offer.backend->name() != layer.wanted;
    if (offer.is_viable() && !is_needless) stage.options.push_back(make_option(workload.runtime, layer, offer));
  }
  if (stage.options.empty()) {
    fail(ErrorKind::kBackend, "no backend can run layer {}{}{}", layer.layer.name, list_refusals(workload, layer),
         list_unavailable(workload.runtime));
  }
  return stage;
}

// Layers whose pins failed for one reason share one warning.
void note_broken_pin(const Workload& workload, const LayerOffers& layer, Placement& placement) {
  const std::string why = explain_broken_pin(workload, layer);
  const Settings& settings = workload.runtime.settings();
  const std::string origin = layer.pin != nullptr && !layer.pin->origin.empty() ? layer.pin->origin + ": " : "";
  if (!settings.fallback) {
    fail(ErrorKind::kBackend, "{}layer {} must run on {}, as fallback is off, but {}", origin, layer.layer.name,
         layer.wanted, why);
  }
  const bool is_reported =
      std::ranges::any_of(workload.exclusions, [&](auto& s) { return s.backend->name() == layer.wanted; });
  std::string warning = fmt::format("{}layers meant for {} run elsewhere, because {}", origin, layer.wanted, why);
  if (!is_reported && std::ranges::count(placement.warnings, warning) == 0)
    placement.warnings.push_back(std::move(warning));
}

void assign_ops(const LayerOffers& layer, const Offer& offer, Placement& placement) {
  for (std::size_t i = 0; i < offer.runners.size(); ++i) {
    const npl_op& op = *layer.layer.ops[i];
    placement.backend_of_op.push_back(offer.runners[i]->backend);
    if (offer.runners[i]->needs_half_state && has_negotiable_state(op)) placement.half_states.push_back(op.state->id);
  }
}

// The first ops of the layers that would take a span past its device's limit.
std::vector<std::size_t> cuts_for_size(std::span<const LayerOffers> layers, const Placement& placement) {
  std::vector<std::size_t> cuts;
  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const Backend* backend = placement.layers[i].backend;
    const Offer& offer = *layers[i].offer_of(backend->name());
    if (i > 0 && backend != placement.layers[i - 1].backend) bytes = 0;
    bytes += offer.memory;
    if (backend->device().max_span_bytes == 0 || bytes <= backend->device().max_span_bytes) continue;
    cuts.push_back(layers[i].layer.first_op);
    bytes = offer.memory;
  }
  return cuts;
}

// A span that holds a layer of an encoder never decodes, though both placements list it.
void mark_phases(const Workload& workload, ByPhase<Placement>& placements) {
  for (const Phase phase : kPhases) {
    for (SpanChoice& span : placements[phase].spans) {
      const auto is_same = [&](const SpanChoice& other) {
        return other.backend == span.backend && other.begin == span.begin && other.end == span.end;
      };
      span.phases = 0;
      for (const Phase user : kPhases)
        span.phases |= std::ranges::any_of(placements[user].spans, is_same) ? flag_of(user) : 0;
      if (std::ranges::any_of(workload.ops.subspan(span.begin, span.end - span.begin), [&](kit::Op op) {
            return is_prefill_only(op->layer, workload.runtime.settings().layer_groups);
          })) {
        span.phases = NPL_PHASE_PREFILL;
      }
    }
  }
}

// Updates `problem` with the remaining memory and the compiled spans, for the next phase.
Placement place_phase(const Workload& workload, std::span<const LayerOffers> layers, planner::Problem& problem) {
  problem.stages.clear();
  for (const LayerOffers& layer : layers) problem.stages.push_back(make_stage(workload, layer));
  const std::optional<planner::Solution> solution = planner::solve(problem);
  if (!solution) fail(ErrorKind::kOutOfMemory, "the model does not fit the backends' memory; raise their memory_mb");
  Placement placement;
  for (std::size_t i = 0; i < problem.budgets.size(); ++i)
    placement.memory_taken[workload.runtime.backends()[i]] = problem.budgets[i] - solution->memory_left[i];
  problem.budgets = solution->memory_left;
  problem.resident.clear();

  placement.layers.reserve(layers.size());
  placement.backend_of_op.reserve(workload.ops.size());
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const LayerOffers& layer = layers[i];
    const std::size_t index = problem.stages[i].options[solution->choices[i]].backend;
    const Backend* backend = workload.runtime.backends()[index];
    const Offer& offer = *layer.offer_of(backend->name());
    if (!layer.wanted.empty() && backend->name() != layer.wanted) note_broken_pin(workload, layer, placement);
    assign_ops(layer, offer, placement);
    if (!backend->is_cpu()) placement.accelerator_bytes += offer.memory;
    placement.layers.push_back(
        {std::string(layer.layer.name), backend, explain_choice(workload, layer, offer, solution->memory_left)});
    for (const Offer& other : layer.offers) {
      if (other.basis == Basis::kMeasured)
        placement.layers.back().measured_seconds.emplace_back(other.backend, other.seconds);
    }
    if (problem.resident.empty() || problem.resident.back().backend != index) problem.resident.push_back({index, i, i});
    ++problem.resident.back().end;
  }
  std::vector<std::size_t> cuts = cuts_for_size(layers, placement);
  for (std::size_t i = 0; workload.runtime.settings().on_tensor && i < workload.ops.size(); ++i) cuts.push_back(i);
  placement.spans = spans_of(placement.backend_of_op, cuts);
  return placement;
}

}  // namespace

std::vector<SpanChoice> spans_of(std::span<const Backend* const> backend_of_op, std::span<const std::size_t> cuts) {
  std::vector<SpanChoice> spans;
  for (std::size_t i = 0; i < backend_of_op.size(); ++i) {
    if (i == 0 || backend_of_op[i] != backend_of_op[i - 1] || std::ranges::count(cuts, i) > 0)
      spans.push_back({backend_of_op[i], i, i});
    ++spans.back().end;
  }
  return spans;
}

ByPhase<Placement> place(const Workload& workload, Offers layers) {
  const Runtime& runtime = workload.runtime;
  const Settings& settings = runtime.settings();
  if (runtime.backends().empty()) {
    fail(ErrorKind::kBackend, "no backend is usable{}; reinstall the plugins", list_unavailable(runtime));
  }
  if (!workload.cpu_only && !settings.backend.empty() && runtime.find(settings.backend) == nullptr) {
    fail(ErrorKind::kBackend, "{} (`nopal backends` lists them all)", runtime.explain_absence(settings.backend));
  }
  planner::Problem problem;
  for (const Backend* backend : runtime.backends()) problem.budgets.push_back(workload.memory_budget(*backend));

  // The phase that is planned first takes memory first. Decode goes first if it is pinned to a backend with a memory
  // limit.
  const bool decode_first = std::ranges::any_of(runtime.pins(), [&](const Pin& pin) {
    const Backend* backend = runtime.find(pin.backend);
    return pin.phase == Phase::kDecode && backend != nullptr && backend->memory_budget() != UINT64_MAX;
  });
  ByPhase<Placement> result;
  const Phase first = decode_first ? Phase::kDecode : Phase::kPrefill;
  const Phase second = decode_first ? Phase::kPrefill : Phase::kDecode;
  charge_for_half_caches(layers.prefill, layers.decode);
  result[first] = place_phase(workload, layers[first], problem);
  result[second] = place_phase(workload, layers[second], problem);
  mark_phases(workload, result);
  result.prefill.min_tokens = find_min_tokens(workload, layers, result.prefill);
  return result;
}

void warn_if_slow(const Runtime& runtime, std::span<const kit::Op> ops, const Placement& placement) {
  const Settings& settings = runtime.settings();
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const Backend& backend = *placement.backend_of_op[i];
    if (!kit::is_matmul(*ops[i]) || backend.device().kind != NPL_DEVICE_LAST_RESORT) continue;
    const auto pins_it = [&](const Pin& pin) {
      return pin.backend == backend.name() && pin.layers.matches(ops[i]->layer);
    };
    if (backend.name() == settings.backend || std::ranges::any_of(runtime.pins(), pins_it)) continue;
    const bool declined =
        std::ranges::any_of(runtime.backends(), [](auto* b) { return b->device().kind == NPL_DEVICE_CPU; });
    const std::string unavailable = list_unavailable(runtime);
    runtime.warn(fmt::format("this will be slow: the {} backend is running the model, because {}", backend.name(),
                             declined ? "the vector backend declined part of it; `nopal plan` says why"
                                      : "no vector CPU plugin was found that can run here" + unavailable));
    return;
  }
}

}  // namespace nopal::host
