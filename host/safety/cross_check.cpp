#include "host/safety/cross_check.h"

#include <algorithm>
#include <cmath>

#include "host/execution/dispatcher.h"
#include "plugin-api/kit/kv.h"
#include "plugin-api/kit/layout.h"

namespace nopal::host {
namespace {

constexpr double kLoosestTolerance = 0.25;

struct Result {
  std::string name;
  std::vector<float> values;
};

// The ops' errors are independent, so they add in quadrature. The factor of 2 allows for the CPU's own error.
double tolerance_of(std::span<const kit::Op> ops) {
  double variance = 0;
  for (const kit::Op op : ops) variance += std::pow(kit::tolerance(*op), 2);
  return std::min(2 * std::sqrt(variance), kLoosestTolerance);
}

std::span<const npl_sequence* const> sequences_of(const npl_run& run) { return {run.sequences, run.sequence_count}; }

std::span<float> output_of(const BoundSpan& span, std::size_t index, const npl_run& whole) {
  const kit::Tensor tensor = span.compiled->outputs[index];
  std::size_t rows = 0;
  for (const npl_sequence* s : sequences_of(whole)) rows += tensor->rows == NPL_ROWS_TOKENS ? s->tokens : s->wanted;
  return {span.outputs[index].in(whole), rows * tensor->width};
}

bool is_finite(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return std::isfinite(value); });
}

void read_written_state(const npl_op& op, const npl_run& whole, std::vector<Result>& results) {
  const npl_state& state = *op.state;
  const bool is_fixed = state.kind == NPL_STATE_FIXED;
  Result keys{fmt::format("the state of layer {}", op.layer)}, values{keys.name};
  for (const npl_sequence* sequence : sequences_of(whole)) {
    const npl_state_memory& memory = *sequence->states[state.id];
    if (is_fixed) values.values.insert(values.values.end(), memory.next, memory.next + state.heads * state.width);
    for (std::size_t i = 0; !is_fixed && i < std::size_t{sequence->tokens} * state.heads; ++i) {
      const std::size_t at = keys.values.size();
      keys.values.resize(at + state.width);
      values.values.resize(at + state.width);
      kit::read_kv(state, memory, i % state.heads, sequence->position + i / state.heads, &keys.values[at],
                   &values.values[at]);
    }
  }
  results.push_back(std::move(keys));
  results.push_back(std::move(values));
}

std::vector<Result> read_results(const BoundSpan& span, const npl_run& whole) {
  std::vector<Result> results;
  for (const kit::Op op : span.compiled->ops) {
    if (kit::has_flag(*op, kit::kWritesState)) read_written_state(*op, whole, results);
  }
  for (std::size_t i = 0; i < span.outputs.size(); ++i) {
    const std::span<const float> output = output_of(span, i, whole);
    results.push_back({span.compiled->outputs[i]->name, {output.begin(), output.end()}});
  }
  return results;
}

// The bytes that the span has written. They are put back after the check, so that a first run gives what later ones do.
class Snapshot {
 public:
  Snapshot(const BoundSpan& span, const npl_run& whole) {
    for (std::size_t i = 0; i < span.outputs.size(); ++i) {
      const std::span<float> output = output_of(span, i, whole);
      keep(output.data(), output.size_bytes());
    }
    for (const kit::Op op : span.compiled->ops) {
      if (!kit::has_flag(*op, kit::kWritesState)) continue;
      for (const npl_sequence* sequence : sequences_of(whole)) keep_state(*op->state, *sequence);
    }
  }

  void restore() const {
    for (const auto& [place, bytes] : copies_) std::ranges::copy(bytes, place);
  }

 private:
  void keep_state(const npl_state& state, const npl_sequence& sequence) {
    const npl_state_memory& memory = *sequence.states[state.id];
    if (state.kind == NPL_STATE_FIXED) return keep(memory.next, sizeof(float) * state.heads * state.width);
    const std::size_t first = sequence.position / kit::kPagePositions * kit::kPagePositions;
    for (std::size_t at = first; at < sequence.position + sequence.tokens; at += kit::kPagePositions) {
      keep(kit::head_block(state, memory, 0, at), kit::page_bytes(state));
    }
  }

  void keep(void* data, std::size_t size) {
    auto* place = static_cast<std::byte*>(data);
    copies_.emplace_back(place, std::vector(place, place + size));
  }

  std::vector<std::pair<std::byte*, std::vector<std::byte>>> copies_;
};

// Overwrites the span's outputs and state, as a step that is run again may. False if no other CPU backend can.
bool run_on_cpu(const Program& program, const BoundSpan& span, Phase phase, const npl_run& whole) {
  const CompiledSpan& checked = *span.compiled;
  std::vector<BackendExclusion> excluded = program.exclusions();
  excluded.push_back({&checked.backend, "is being checked"});
  const Workload workload{program.runtime(), checked.ops, checked.outputs, program.limits(), excluded, true};
  std::vector<const void*> inputs;
  std::vector<void*> outputs;
  inputs.reserve(span.inputs.size());
  outputs.reserve(span.outputs.size());
  for (const kit::Binding& binding : span.inputs) inputs.push_back(binding.in(whole));
  for (const kit::Binding& binding : span.outputs) outputs.push_back(binding.in(whole));
  Schedule schedule;
  Dispatcher dispatcher;
  try {
    std::vector<std::shared_ptr<CompiledSpan>> compiled;
    const ByPhase<Placement> placements = place(workload, collect_offers(workload));
    schedule = make_schedule(workload, checked.inputs, placements[phase].spans, compiled);
    dispatcher.reserve(schedule);
  } catch (const Error& error) {
    program.runtime().warn(fmt::format("the {} backend runs unchecked: {}", checked.backend.name(), error.what()));
    return false;
  }
  dispatcher.run_all(schedule, {sizeof(npl_run), whole.sequences, whole.sequence_count, inputs.data(), outputs.data()});
  return true;
}

// What is wrong with `got`, or nothing.
std::string compare(const Result& got, const Result& expected, double tolerance) {
  if (!is_finite(expected.values)) return "";
  if (!is_finite(got.values)) return fmt::format("returned NaN or infinity in {}", got.name);
  double error = 0, size = 0;
  for (std::size_t i = 0; i < got.values.size(); ++i) {
    error += std::pow(double{got.values[i]} - expected.values[i], 2);
    size += std::pow(double{expected.values[i]}, 2);
  }
  if (error <= tolerance * tolerance * size) return "";
  return fmt::format("returned wrong numbers: {} is {:.1f}% off the CPU's, and {:.1f}% is allowed", got.name,
                     100 * std::sqrt(error / size), 100 * tolerance);
}

Key wrong_key(const Backend& backend, std::span<const kit::Op> ops) {
  return fingerprint("wrong", backend.identity(), content_fingerprint(ops));
}

}  // namespace

void cross_check(const Program& program, const BoundSpan& span, Phase phase, const npl_run& whole) {
  CompiledSpan& checked = *span.compiled;
  bool finite = true, complete = true;
  for (std::size_t i = 0; i < span.outputs.size(); ++i) {
    const std::span<const float> output = output_of(span, i, whole);
    finite = finite && is_finite(output);
    complete = complete && !output.empty();
  }
  std::atomic<bool>& agrees = checked.agrees_with_cpu[phase];
  if (finite && agrees) return;
  const Cache& verdicts = program.runtime().verdicts();
  const Key right_key = fingerprint("right", checked.backend.identity(), span_fingerprint(checked.span), phase);
  if (finite && verdicts.read_text(right_key)) {
    agrees = true;
    return;
  }

  const Trace::Slice slice(program.runtime().trace(), "check", [] { return "check against the CPU"; });
  const std::vector<Result> got = read_results(span, whole);
  const Snapshot snapshot(span, whole);
  if (!run_on_cpu(program, span, phase, whole)) {
    if (!finite) throw BackendFailure(checked.backend, "returned NaN or infinity");
    agrees = true;
    return;
  }
  const std::vector<Result> expected = read_results(span, whole);
  snapshot.restore();
  program.weight_files().require_intact();
  const double tolerance = tolerance_of(checked.ops);
  for (std::size_t i = 0; i < got.size(); ++i) {
    const std::string fault = compare(got[i], expected[i], tolerance);
    if (fault.empty()) continue;
    verdicts.write_text(wrong_key(checked.backend, program.ops()), fault);
    throw BackendFailure(checked.backend, fault);
  }
  // A step without output rows has not exercised the whole span, so it does not count as a pass.
  if (!complete || !finite) return;
  verdicts.write_text(right_key, "");
  agrees = true;
}

std::vector<BackendExclusion> failed_earlier_checks(const Runtime& runtime, std::span<const kit::Op> ops) {
  std::vector<BackendExclusion> exclusions;
  for (const Backend* backend : runtime.backends()) {
    std::optional<std::string> fault = runtime.health().earlier_hang(*backend);
    if (!fault && backend->is_verified()) fault = runtime.verdicts().read_text(wrong_key(*backend, ops));
    if (fault) exclusions.push_back({backend, fmt::format("earlier {}; {}", *fault, kHowToRetry)});
  }
  return exclusions;
}

}  // namespace nopal::host
