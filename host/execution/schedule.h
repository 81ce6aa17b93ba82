// A placement, compiled.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "host/placement/placement.h"
#include "plugin-api/kit/bindings.h"

namespace nopal::host {

// Consecutive ops on one backend.
class CompiledSpan {
 public:
  // Throws a BackendFailure.
  CompiledSpan(const Workload& workload, const SpanChoice& choice, std::vector<kit::Tensor> outputs);
  CompiledSpan(const CompiledSpan&) = delete;
  CompiledSpan& operator=(const CompiledSpan&) = delete;
  ~CompiledSpan() { backend.release(executable); }

  // Whether the device's largest context bucket holds these steps.
  bool holds(std::span<const npl_sequence* const> sequences) const;

  const Backend& backend;
  const std::span<const kit::Op> ops;
  const std::vector<kit::Tensor> inputs;
  const std::vector<kit::Tensor> outputs;
  const npl_limits limits;  // the program's, as far as the backend can take them
  const npl_span span;
  const std::shared_ptr<Executable> executable;
  ByPhase<std::atomic<bool>> agrees_with_cpu{};
};

struct BoundSpan {
  std::shared_ptr<CompiledSpan> compiled;
  std::size_t first_op;
  // In the program's own inputs or outputs, or, between two spans, in the dispatcher's memory.
  std::vector<kit::Binding> inputs;
  std::vector<kit::Binding> outputs;
};

struct Schedule {
  std::vector<BoundSpan> spans;
  std::size_t boundary_bytes = 0;
  std::size_t scratch_bytes = 0;
};

// `inputs` are the workload's external inputs. A span that is among `compiled` is shared, and a new one joins them.
Schedule make_schedule(const Workload& workload, std::span<const kit::Tensor> inputs, std::span<const SpanChoice> spans,
                       std::vector<std::shared_ptr<CompiledSpan>>& compiled);

// Such as "layers 0 to 11".
std::string describe_layers(std::span<const kit::Op> ops);

}  // namespace nopal::host
