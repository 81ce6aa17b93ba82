#include "host/placement/measure.h"

#include <algorithm>
#include <map>

#include "host/placement/estimate.h"
#include "host/placement/placement.h"
#include "host/placement/trial.h"
#include "host/safety/cross_check.h"
#include "host/safety/weight_files.h"

namespace nopal::host {
namespace {

constexpr double kMinSeconds = 1e-9;  // 0 stands for unknown

class Timer {
 public:
  Timer(const Workload& workload, const Offers& layers, const Backend& backend)
      : workload_(workload), layers_(layers), backend_(backend) {}

  // Compiling may take seconds, so with `cpu` an accelerator that loses its main layers is not tried on the rest.
  BackendTimes time_all(const BackendTimes* cpu) {
    times_ = {0, std::vector<LayerTimes>(layers_.prefill.size())};
    const std::vector<std::vector<std::size_t>> kinds = kinds_of_layer();
    if (!kinds.empty()) times_.launch = time_launch();
    for (const std::vector<std::size_t>& kind : kinds) {
      const LayerTimes measured = time_layer(kind.front());
      for (const std::size_t layer : kind) times_.layers[layer] = measured;
      if (cpu != nullptr && &kind == kinds.data() && loses(measured, cpu->layers[kind.front()])) break;
    }
    return times_;
  }

 private:
  const Offer* offer_for(std::size_t layer) const {
    for (const Phase phase : kPhases) {
      const Offer* offer = layers_[phase][layer].offer_of(backend_.name());
      if (offer != nullptr && offer->is_viable()) return offer;
    }
    return nullptr;
  }

  // The layers that it offers to run, grouped by shape. The group with the most work comes first. Bit widths do not
  // count, since they differ from layer to layer, and each further group costs a compile.
  std::vector<std::vector<std::size_t>> kinds_of_layer() const {
    std::map<Key, std::pair<double, std::vector<std::size_t>>> by_shape;
    for (std::size_t i = 0; i < layers_.prefill.size(); ++i) {
      const Offer* offer = offer_for(i);
      if (offer == nullptr) continue;
      const std::span ops = layers_.prefill[i].layer.ops;
      Key shape = offer->taken;
      for (const kit::Op op : ops) {
        const bool has_rows = op->output_count > 0;
        shape = fingerprint(shape, op->kind, has_rows ? op->outputs[0]->rows : 0, has_rows ? op->outputs[0]->width : 0,
                            op->state != nullptr ? op->state->kind : 0);
      }
      auto& [work, members] = by_shape[shape];
      for (const kit::Op op : ops) work += assumed_seconds(*op, workload_.limits, 1);
      members.push_back(i);
    }
    std::multimap<double, std::vector<std::size_t>, std::greater<>> by_work;
    for (auto& [shape, kind] : by_shape) by_work.insert(std::move(kind));
    std::vector<std::vector<std::size_t>> kinds;
    for (auto& [work, members] : by_work) kinds.push_back(std::move(members));
    return kinds;
  }

  bool loses(const LayerTimes& own, const LayerTimes& cpu) const {
    const double weight = weight_of(workload_.runtime.settings().goal, backend_);
    return cpu.prefill > 0 && own.prefill * weight > cpu.prefill && own.decode * weight > cpu.decode;
  }

  // Zeros if the backend cannot compile these ops. A run that fails is tried once more.
  ByPhase<double> attempt(const Trial& trial, const npl_limits& limits) const {
    for (bool is_repeat = false;; is_repeat = true) {
      try {
        return time_trial(workload_.runtime, trial, limits);
      } catch (const BackendFailure& failure) {
        const bool may_pass = failure.cause == BackendFailure::kMayPass;
        if (may_pass && !is_repeat) continue;
        if (may_pass || failure.backend->has_hung() || failure.backend->has_lost_device()) throw;
        workload_.runtime.warn(fmt::format("layer {} is not measured: {}", trial.ops[0]->layer, failure.what()));
        return {};
      }
    }
  }

  // Estimates the launch overhead by timing the backend's cheapest op on one token.
  double time_launch() const {
    const auto weight = [](kit::Op op) {
      std::uint64_t bytes = op->outputs[0]->width * sizeof(float);
      for (const npl_weight* w : kit::weights(*op)) bytes += w->bytes;
      return bytes;
    };
    kit::Op lightest = nullptr;
    for (std::size_t layer = 0; layer < layers_.prefill.size(); ++layer) {
      const Offer* offer = offer_for(layer);
      for (std::size_t i = 0; offer != nullptr && i < offer->op_seconds.size(); ++i) {
        const kit::Op op = layers_.prefill[layer].layer.ops[i];
        if (offer->op_seconds[i] == 0 || op->output_count == 0 || op->state != nullptr) continue;
        if (lightest == nullptr || weight(op) < weight(lightest)) lightest = op;
      }
    }
    if (lightest == nullptr) return 0;
    const Backend* backend = &backend_;
    return attempt({{&lightest, 1}, kit::outputs(*lightest), {&backend, 1}}, kit::make_limits(1, 1, 1, 1)).decode;
  }

  LayerTimes time_layer(std::size_t index) const {
    const LayerOffers& layer = layers_.prefill[index];
    const Offer& offer = *offer_for(index);
    const std::vector<std::size_t> last_use = last_uses(workload_.ops, workload_.outputs);
    std::vector<kit::Tensor> outputs;
    for (const kit::Op op : layer.layer.ops) {
      for (const kit::Tensor output : kit::outputs(*op)) {
        if (last_use[output->id] >= layer.layer.end_op()) outputs.push_back(output);
      }
    }
    std::vector<const Backend*> backends(offer.runners.size());
    std::ranges::transform(offer.runners, backends.begin(), &Offer::backend);
    npl_limits limits = workload_.limits;
    limits.context = backend_.clamp(limits).context;
    const ByPhase<double> seconds = attempt({layer.layer.ops, outputs, backends, offer.needs_half_state}, limits);
    if (seconds.prefill == 0) return {};

    // The planner adds the launch where a span begins.
    const double launch = offer.runners.front() == &offer ? times_.launch : 0;
    const auto net = [&](double time) { return std::max(time - launch, kMinSeconds); };
    LayerTimes measured{net(seconds.prefill), net(seconds.decode), 0, offer.taken};
    if (backend_.is_cpu() && std::ranges::any_of(layer.offers, &Offer::needs_half_state)) {
      limits.tokens = limits.wanted = 1;
      measured.half_decode = net(attempt({layer.layer.ops, outputs, backends, true}, limits).decode);
    }
    return measured;
  }

  const Workload& workload_;
  const Offers& layers_;
  const Backend& backend_;
  BackendTimes times_;
};

bool has_kind(const Backend* backend, std::uint32_t kind) { return backend->device().kind == kind; }

}  // namespace

void measure(const Runtime& runtime, std::span<const kit::Op> ops, std::span<const kit::Tensor> outputs,
             const npl_limits& limits, Reporter& reporter) {
  const std::vector<BackendExclusion> exclusions = failed_earlier_checks(runtime, ops);
  const Workload workload{runtime, ops, outputs, limits, exclusions, runtime.settings().cpu_only, true};
  const Offers layers = collect_offers(workload);
  std::vector<const Backend*> backends = runtime.backends();
  std::erase_if(backends, [](const Backend* backend) {
    return !has_kind(backend, NPL_DEVICE_CPU) && !has_kind(backend, NPL_DEVICE_ACCELERATOR);
  });
  for (std::size_t i = 0; i < backends.size(); ++i) {
    reporter.progress("measuring", i, backends.size());
    try {
      const BackendTimes times = Timer(workload, layers, *backends[i]).time_all(nullptr);
      WeightFiles(ops).require_intact();
      if (std::ranges::none_of(times.layers, &LayerTimes::ops)) continue;  // it made no offer, so earlier times stand
      if (runtime.measurements().keep(measurement_key(workload, shape_fingerprint(ops), *backends[i]), times)) continue;
      fail(ErrorKind::kIo, "cannot keep the measurements: the cache folder \"{}\" is not writable",
           runtime.settings().cache_folder.string());
    } catch (const BackendFailure& failure) {
      runtime.health().record_failure(*failure.backend, failure.reason);
      reporter.warn(fmt::format("{} is not measured: {}", backends[i]->name(), failure.what()));
    }
  }
  reporter.progress("measuring", 1, 1);
}

Offers collect_measured_offers(const Workload& workload) {
  const Runtime& runtime = workload.runtime;
  std::vector<const Backend*> cpus, accelerators;
  for (const Backend* backend : runtime.backends()) {
    if (has_kind(backend, NPL_DEVICE_CPU)) cpus.push_back(backend);
    if (has_kind(backend, NPL_DEVICE_ACCELERATOR)) accelerators.push_back(backend);
  }
  if (accelerators.empty() || cpus.empty() || workload.cpu_only || !runtime.settings().measure)
    return collect_offers(workload);

  const Key shape = shape_fingerprint(workload.ops);
  const auto key_of = [&](const Backend* backend) { return measurement_key(workload, shape, *backend); };
  const std::size_t count = layers_of(workload.ops).size();
  const auto is_known = [&](const Backend* backend) {
    return runtime.measurements().find(key_of(backend), count).has_value();
  };
  if (std::ranges::all_of(cpus, is_known)) std::erase_if(accelerators, is_known);

  Offers layers = collect_offers(workload);
  std::erase_if(accelerators, [&](const Backend* backend) {
    const auto could_win = [&](const LayerOffers& layer) {
      const Offer* offer = layer.offer_of(backend->name());
      return layer.wanted.empty() && offer != nullptr && offer->is_viable();
    };
    return std::ranges::none_of(layers.prefill, could_win) && std::ranges::none_of(layers.decode, could_win);
  });
  if (accelerators.empty()) return layers;

  const Trace::Slice slice(runtime.trace(), "plan", [] { return "measure"; });
  const auto time = [&](const Backend* backend, const BackendTimes* cpu) {
    BackendTimes times = Timer(workload, layers, *backend).time_all(cpu);
    WeightFiles(workload.ops).require_intact();
    runtime.measurements().keep(key_of(backend), times);
    return times;
  };
  BackendTimes cpu;
  for (const Backend* backend : cpus) cpu = time(backend, nullptr);
  for (const Backend* backend : accelerators) time(backend, &cpu);
  return collect_offers(workload);
}

}  // namespace nopal::host
