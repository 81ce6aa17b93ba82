#include "host/placement/offers.h"

#include <algorithm>
#include <map>

#include "host/placement/estimate.h"

namespace nopal::host {
namespace {

// The time of an accelerator about which nothing is known, as a multiple of the CPU's. No goal makes up for it.
constexpr double kUnknownRatio = 1000;
// An accelerator's power draw, as a fraction of the CPU's.
constexpr double kAcceleratorPower = 1.0 / 3;

// A plugin's estimate, or 0 if it is out of range.
double valid_seconds(double seconds) { return seconds > 0 && seconds < 1e6 ? seconds : 0; }

const Pin* pin_for(std::span<const Pin> pins, std::string_view layer, Phase phase) {
  const auto found = std::find_if(pins.rbegin(), pins.rend(), [&](const Pin& pin) {
    return pin.phase.value_or(phase) == phase && pin.layers.matches(layer);
  });
  return found == pins.rend() ? nullptr : &*found;
}

bool is_eligible(const Workload& workload, const Backend& backend, std::string_view wanted) {
  if (backend.has_lost_device() || backend.has_hung() ||
      std::ranges::count(workload.exclusions, &backend, &BackendExclusion::backend) > 0)
    return false;
  if (backend.is_cpu() || backend.name() == wanted) return true;
  // A kind from a later ABI is treated as an emulator.
  return backend.device().kind == NPL_DEVICE_ACCELERATOR && !workload.cpu_only &&
         workload.runtime.settings().backend.empty();
}

// Whether a step may reach the op in several runs, as one that exceeds a backend's buckets does.
bool is_divisible(const npl_op& op) {
  if (kit::has_flag(op, kit::kNeedsWholeSequence)) return false;
  if (op.state == nullptr || op.state->kind == NPL_STATE_READ_ONLY) return true;
  return op.state->kind != NPL_STATE_FIXED &&
         (!kit::is_attention(op) || kit::parameters<npl_attention>(op).causal != 0);
}

QueryResult ask(const Workload& workload, const npl_op& op, const npl_limits& typical, Offer& offer) {
  if (const std::uint32_t most = offer.backend->capacity().tokens; workload.limits.tokens > most && !is_divisible(op)) {
    return {false, fmt::format("its largest bucket is {} tokens, and this op needs all {} at once", most,
                               workload.limits.tokens)};
  }
  const bool tapped = std::ranges::find_first_of(workload.outputs, kit::outputs(op)) != workload.outputs.end();
  QueryResult answer = offer.backend->query(op, typical, tapped);
  if (answer.accepted || !workload.may_change_state || !has_negotiable_state(op)) return answer;
  npl_state half_state = *op.state;
  half_state.type = NPL_F16;
  npl_op half_op = op;
  half_op.state = &half_state;
  answer = offer.backend->query(half_op, typical, tapped);
  offer.needs_half_state |= answer.accepted;
  return answer;
}

// An accelerator that reports no memory cost is assumed to copy the weights.
std::uint64_t memory_of(const Backend& backend, const npl_op& op, const npl_cost& cost) {
  if (cost.memory_bytes != 0 || backend.is_cpu()) return std::min(cost.memory_bytes, std::uint64_t{1} << 48);
  std::uint64_t bytes = 0;
  for (const npl_weight* weight : kit::weights(op)) bytes += weight->bytes;
  return bytes;
}

Offer ask_about_layer(const Workload& workload, const Backend& backend, const LayerOffers& layer) {
  Offer offer{&backend};
  const npl_limits typical = backend.clamp(layer.typical);
  const double runs = static_cast<double>(layer.typical.tokens) / typical.tokens;
  offer.op_seconds.reserve(layer.layer.ops.size());
  for (const kit::Op op : layer.layer.ops) {
    const QueryResult answer = ask(workload, *op, typical, offer);
    if (!answer.accepted) {
      offer.op_seconds.push_back(0);
      if (offer.declined.empty()) offer.declined = fmt::format("{}: {}", kit::op_name(op->kind), answer.reason);
      continue;
    }
    const double claimed = valid_seconds(answer.cost.seconds) * runs;
    if (claimed > 0) offer.basis = Basis::kClaimed;
    offer.op_seconds.push_back(claimed > 0 ? claimed
                                           : assumed_seconds(*op, layer.typical, workload.runtime.team().size()));
    offer.launch_seconds = std::max(offer.launch_seconds, valid_seconds(answer.cost.launch_seconds));
    offer.memory += memory_of(backend, *op, answer.cost);
    ++offer.taken;
  }
  if (offer.launch_seconds == 0) offer.launch_seconds = kAssumedLaunchSeconds;
  return offer;
}

// A backend for which these ops were compiled ahead gets those layers, and no others unless they are pinned.
using CompiledLayers = std::map<const Backend*, Artifact::Bytes>;

CompiledLayers find_compiled_layers(const Workload& workload, std::size_t layers) {
  CompiledLayers found;
  for (const Backend* backend : workload.runtime.backends()) {
    if (workload.cpu_only || !backend->has_artifacts()) continue;
    const auto phases = backend->find_compiled(compiled_layers_key(*backend, workload.ops));
    if (phases && phases->size() == layers) found[backend] = *phases;
  }
  return found;
}

// Last-resort backends are queried last, and only if they could be needed.
void ask_backends(const Workload& workload, const CompiledLayers& compiled, LayerOffers& layer) {
  const auto is_enough = [](const Offer& offer) {
    return offer.backend->is_cpu() && offer.is_whole() && offer.backend->memory_budget() == UINT64_MAX;
  };
  for (const bool last_resorts : {false, true}) {
    for (const Backend* backend : workload.runtime.backends()) {
      if ((backend->device().kind == NPL_DEVICE_LAST_RESORT) != last_resorts) continue;
      if (last_resorts && backend->name() != layer.wanted && std::ranges::any_of(layer.offers, is_enough)) continue;
      if (compiled.contains(backend) && backend->name() != layer.wanted && !backend->is_cpu()) continue;
      if (is_eligible(workload, *backend, layer.wanted))
        layer.offers.push_back(ask_about_layer(workload, *backend, layer));
    }
  }
}

// Picks a CPU backend that accepts the op. It prefers one that is not a last resort, and then the one that splits the
// layer least.
const Offer* helper_for(const LayerOffers& layer, std::size_t op) {
  const auto merit = [](const Offer& offer) {
    return std::pair(offer.backend->device().kind == NPL_DEVICE_CPU, offer.taken);
  };
  const Offer* best = nullptr;
  for (const Offer& offer : layer.offers) {
    if (offer.backend->is_cpu() && offer.op_seconds[op] > 0 && (!best || merit(offer) > merit(*best))) best = &offer;
  }
  return best;
}

void complete(Offer& offer, const LayerOffers& layer, std::span<const double> boundary_seconds) {
  if (offer.taken == 0) return;
  offer.runners.reserve(offer.op_seconds.size());
  for (std::size_t op = 0; op < offer.op_seconds.size(); ++op) {
    const Offer* runner = offer.op_seconds[op] > 0 ? &offer : helper_for(layer, op);
    if (runner == nullptr) return offer.runners.clear();
    if (op > 0 && runner != offer.runners.back()) offer.seconds += runner->launch_seconds + boundary_seconds[op];
    offer.seconds += runner->op_seconds[op];
    offer.runners.push_back(runner);
  }
}

// For each op, the time to move all the tensors that are live just before it.
std::vector<double> boundary_seconds(const Workload& workload, const npl_limits& typical) {
  const std::vector<std::size_t> last_use = last_uses(workload.ops, {});
  std::vector<double> seconds(workload.ops.size() + 1);
  for (std::size_t i = 0; i < workload.ops.size(); ++i) {
    for (const kit::Tensor output : kit::outputs(*workload.ops[i])) {
      const double transfer = transfer_seconds(kit::max_bytes(output, typical));
      seconds[i + 1] += transfer;
      seconds[std::max(i, last_use[output->id]) + 1] -= transfer;
    }
    seconds[i + 1] += seconds[i];
  }
  return seconds;
}

// Once a backend has been timed, its own estimates no longer count.
void apply_measurements(const Workload& workload, std::vector<LayerOffers>& layers) {
  if (workload.cpu_only) return;
  const Key shape = shape_fingerprint(workload.ops);
  for (const Backend* backend : workload.runtime.backends()) {
    const auto times = workload.runtime.measurements().find(measurement_key(workload, shape, *backend), layers.size());
    for (std::size_t i = 0; times && i < layers.size(); ++i) {
      const auto offer = std::ranges::find(layers[i].offers, backend, &Offer::backend);
      if (offer == layers[i].offers.end()) continue;
      const LayerTimes& measured = times->layers[i];
      offer->basis = Basis::kAssumed;
      if (measured.prefill == 0 || measured.ops != offer->taken) continue;
      offer->launch_seconds = times->launch;
      offer->seconds = layers[i].phase == Phase::kPrefill ? measured.prefill : measured.decode;
      offer->measured = measured;
      offer->basis = Basis::kMeasured;
    }
  }
}

void distrust_unknown_accelerators(LayerOffers& layer) {
  const Offer* cpu = layer.fastest_on_cpu();
  for (Offer& offer : layer.offers) {
    if (cpu != nullptr && !offer.backend->is_cpu() && offer.basis == Basis::kAssumed)
      offer.seconds = (cpu->seconds + cpu->launch_seconds + layer.boundary_seconds) * kUnknownRatio;
  }
}

std::vector<LayerOffers> offers_for_phase(const Workload& workload, Phase phase) {
  const Settings& settings = workload.runtime.settings();
  const npl_limits one_token = kit::make_limits(1, 1, 1, workload.limits.context);
  const std::vector<double> boundaries =
      boundary_seconds(workload, phase == Phase::kPrefill ? workload.limits : one_token);
  std::vector<LayerOffers> layers;
  const std::vector<Layer> all = layers_of(workload.ops);
  const CompiledLayers compiled = find_compiled_layers(workload, all.size());
  for (const Layer& ops : all) {
    const Phase planned_as = is_prefill_only(ops.name, settings.layer_groups) ? Phase::kPrefill : phase;
    LayerOffers& layer =
        layers.emplace_back(LayerOffers{ops, planned_as, planned_as == Phase::kPrefill ? workload.limits : one_token});
    layer.boundary_seconds = boundaries[ops.first_op];
    if (!workload.cpu_only) {
      if (settings.backend.empty()) layer.pin = pin_for(workload.runtime.pins(), ops.name, planned_as);
      layer.wanted = layer.pin != nullptr ? layer.pin->backend : settings.backend;
    }
    for (const auto& [backend, phases] : compiled) {
      if (!layer.wanted.empty() || (std::to_integer<std::uint32_t>(phases[layers.size() - 1]) & flag_of(phase)) == 0)
        continue;
      layer.wanted = backend->name();
      layer.is_compiled_ahead = true;
    }
    ask_backends(workload, compiled, layer);
    for (Offer& offer : layer.offers) complete(offer, layer, std::span(boundaries).subspan(ops.first_op));
  }
  apply_measurements(workload, layers);
  for (LayerOffers& layer : layers) distrust_unknown_accelerators(layer);
  return layers;
}

}  // namespace

const Offer* LayerOffers::offer_of(std::string_view backend) const {
  const auto found = std::ranges::find_if(offers, [&](const Offer& offer) { return offer.backend->name() == backend; });
  return found == offers.end() ? nullptr : &*found;
}

const Offer* LayerOffers::fastest_on_cpu() const {
  const Offer* fastest = nullptr;
  for (const Offer& offer : offers) {
    if (offer.backend->device().kind != NPL_DEVICE_CPU || !offer.is_viable()) continue;
    if (fastest == nullptr || offer.seconds < fastest->seconds) fastest = &offer;
  }
  return fastest;
}

Offers collect_offers(const Workload& workload) {
  return {offers_for_phase(workload, Phase::kPrefill), offers_for_phase(workload, Phase::kDecode)};
}

double weight_of(Goal goal, const Backend& backend) {
  return goal == Goal::kEnergy && !backend.is_cpu() ? kAcceleratorPower : 1;
}

bool has_negotiable_state(const npl_op& op) {
  return op.state != nullptr && op.state->type == NPL_I8 && op.state->kind != NPL_STATE_READ_ONLY;
}

Key measurement_key(const Workload& workload, Key shape, const Backend& backend) {
  return fingerprint(backend.identity(), shape, workload.runtime.team().size());
}

Key compiled_layers_key(const Backend& backend, std::span<const kit::Op> ops) {
  return fingerprint("layers", backend.target().key(), content_fingerprint(ops));
}

}  // namespace nopal::host
