#include "host/placement.h"

#include <algorithm>
#include <string_view>

#include "support/error.h"

namespace nopal::host {
namespace {

std::string list_unavailable(const Runtime& runtime) {
  std::string text;
  for (const Candidate& candidate : runtime.candidates()) {
    if (!candidate.backend) text += fmt::format("; {} is unavailable: {}", candidate.name, candidate.reason);
  }
  return text;
}

// Best first. Without costs, an accelerator gets prefill, where it has the most to gain, and the CPU gets decode.
std::vector<const Backend*> rank(const Runtime& runtime, Phase phase) {
  const std::string& asked = runtime.settings().backend;
  const auto order = [&](const Backend* backend) {
    if (backend->name() == asked) return 0;
    switch (backend->device().kind) {
      case NPL_DEVICE_ACCELERATOR: return !asked.empty() ? -1 : phase == Phase::kPrefill ? 1 : 3;
      case NPL_DEVICE_CPU: return 2;
      case NPL_DEVICE_LAST_RESORT: return 4;
      default: return -1;
    }
  };
  std::vector<const Backend*> backends = runtime.backends();
  std::erase_if(backends, [&](const Backend* backend) { return order(backend) < 0; });
  std::stable_sort(backends.begin(), backends.end(), [&](auto* a, auto* b) { return order(a) < order(b); });
  if (!asked.empty() && (backends.empty() || backends[0]->name() != asked)) {
    fail(ErrorKind::kBackend, "there is no usable backend called {}{}; `nopal backends` lists them", asked,
         list_unavailable(runtime));
  }
  if (backends.empty())
    fail(ErrorKind::kBackend, "no backend is usable{}; reinstall the plugins", list_unavailable(runtime));
  return backends;
}

const char* merit(const Runtime& runtime, const Backend& backend) {
  if (backend.name() == runtime.settings().backend) return "asked for";
  if (backend.device().kind == NPL_DEVICE_ACCELERATOR) return "an accelerator, unmeasured";
  return backend.device().kind == NPL_DEVICE_CPU ? "the vector CPU backend" : "the last resort";
}

}  // namespace

Placement place(const Runtime& runtime, std::span<const kit::Op> ops, std::span<const kit::Tensor> outputs,
                const npl_limits& limits, Phase phase) {
  const std::vector<const Backend*> ranked = rank(runtime, phase);
  const npl_limits typical = phase == Phase::kPrefill ? limits : kit::make_limits(1, 1, 1, limits.context);
  Placement placement;
  for (std::size_t i = 0; i < ops.size();) {
    const std::string_view layer = ops[i]->layer;
    std::size_t best = ranked.size();
    std::string declined;
    for (; i < ops.size() && ops[i]->layer == layer; ++i) {
      const npl_op& op = *ops[i];
      const bool tapped =
          std::find_first_of(outputs.begin(), outputs.end(), op.outputs, op.outputs + op.output_count) != outputs.end();
      std::size_t choice = 0;
      for (; choice < ranked.size(); ++choice) {
        const Answer answer = ranked[choice]->query(op, typical, tapped);
        if (answer.accepted) break;
        const std::string note =
            fmt::format("; {} declined {}: {}", ranked[choice]->name(), kit::op_name(op.kind), answer.reason);
        if (declined.find(note) == std::string::npos) declined += note;
      }
      if (choice == ranked.size()) fail(ErrorKind::kBackend, "no backend can run layer {}{}", layer, declined);
      placement.backend_of_op.push_back(ranked[choice]);
      best = std::min(best, choice);
    }
    placement.layers.push_back({std::string(layer), ranked[best], merit(runtime, *ranked[best]) + declined});
  }
  return placement;
}

void warn_if_slow(const Runtime& runtime, std::span<const kit::Op> ops, const Placement& placement) {
  for (std::size_t i = 0; i < ops.size(); ++i) {
    const Backend& backend = *placement.backend_of_op[i];
    if (ops[i]->kind != NPL_OP_MATMUL || backend.device().kind != NPL_DEVICE_LAST_RESORT) continue;
    if (backend.name() == runtime.settings().backend) return;
    const std::vector<const Backend*> all = runtime.backends();
    const bool declined =
        std::any_of(all.begin(), all.end(), [](auto* b) { return b->device().kind == NPL_DEVICE_CPU; });
    const std::string unavailable = list_unavailable(runtime);
    runtime.warn(fmt::format("this will be slow: the {} backend is running the model, because {}", backend.name(),
                             declined              ? "the vector backend declined part of it; `nopal plan` says why"
                             : unavailable.empty() ? "no vector CPU plugin was found; reinstall it"
                                                   : unavailable.substr(2)));
    return;
  }
}

}  // namespace nopal::host
