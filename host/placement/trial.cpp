#include "host/placement/trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <deque>

#include "host/execution/device_copies.h"
#include "host/execution/dispatcher.h"
#include "host/placement/estimate.h"
#include "host/placement/offers.h"
#include "plugin-api/kit/layout.h"

namespace nopal::host {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kMinRuns = 2;
constexpr int kMaxRuns = 12;
constexpr std::chrono::milliseconds kEnough{100};

// A zeroed state of any kind. Pages are distinct, so that attention reads as much memory as it really would.
struct BlankState {
  BlankState(const npl_state& description, std::uint32_t positions, const DeviceMemory* device) : state(description) {
    const bool is_fixed = state.kind == NPL_STATE_FIXED;
    const std::size_t count = is_fixed ? 2 : kit::ceil_div(positions, kit::kPagePositions);
    const std::size_t size = is_fixed ? std::size_t{state.heads} * state.width * sizeof(float) : kit::page_bytes(state);
    bytes = {count * size, device};
    std::fill_n(bytes.data(), bytes.size(), std::byte{0});
    for (std::size_t i = 0; i < count; ++i) pages.push_back(bytes.data() + i * size);
    memory = {sizeof memory,
              pages.data(),
              static_cast<std::uint32_t>(count),
              positions,
              static_cast<float*>(pages.front()),
              static_cast<float*>(pages.back())};
  }

  npl_state state;
  Buffer bytes;
  std::vector<void*> pages;
  npl_state_memory memory;
};

// Copies of the ops, with states of their own.
struct TrialSpan {
  TrialSpan(const Trial& trial, std::uint32_t positions) {
    for (const kit::Op original : trial.ops) {
      npl_op& op = copies.emplace_back(*original);
      ops.push_back(&op);
      if (op.state == nullptr) continue;
      npl_state state = *op.state;
      if (trial.with_half_state && has_negotiable_state(op)) state.type = NPL_F16;
      auto blank = std::ranges::find_if(states, [&](const BlankState& other) { return other.state.id == state.id; });
      if (blank == states.end()) {
        states.emplace_back(state, positions, trial.backend_of_op[ops.size() - 1]->state_memory());
        blank = states.end() - 1;
      }
      op.state = &blank->state;
      memories.resize(std::max<std::size_t>(memories.size(), state.id + 1));
      memories[state.id] = &blank->memory;
    }
  }

  std::deque<npl_op> copies;
  std::vector<kit::Op> ops;
  std::deque<BlankState> states;
  std::vector<const npl_state_memory*> memories;
};

// Zero bits are also a valid id.
std::vector<float> make_buffer(kit::Tensor tensor, const npl_limits& limits) {
  std::vector<float> values(kit::max_rows(tensor, limits) * tensor->width);
  for (std::size_t i = 0; tensor->type == NPL_F32 && i < values.size(); ++i)
    values[i] = std::sin(static_cast<float>(i));
  return values;
}

}  // namespace

ByPhase<double> time_trial(const Runtime& runtime, const Trial& trial, npl_limits limits) {
  const std::uint32_t positions = limits.context = std::min(std::max(limits.tokens, kTypicalPositions), limits.context);
  const auto span = std::make_shared<const TrialSpan>(trial, positions);
  const std::vector<kit::Tensor> input_tensors = kit::external_inputs(span->ops);
  const Workload workload{
      .runtime = runtime, .ops = span->ops, .outputs = trial.outputs, .limits = limits, .storage = {.is_off = true}};
  std::vector<std::shared_ptr<CompiledSpan>> compiled;
  const Schedule schedule = make_schedule(workload, input_tensors, spans_of(trial.backend_of_op), compiled);
  Dispatcher dispatcher;
  dispatcher.reserve(schedule);

  std::deque<std::vector<float>> buffers;
  const auto buffers_for = [&](std::span<const kit::Tensor> tensors) {
    std::vector<void*> pointers;
    for (const kit::Tensor tensor : tensors)
      pointers.push_back(buffers.emplace_back(make_buffer(tensor, limits)).data());
    return pointers;
  };
  const std::vector<void*> inputs = buffers_for(input_tensors), outputs = buffers_for(trial.outputs);
  const auto time_steps = [&](std::uint32_t tokens) {
    DeviceCopies copies;
    // An encoder brings its sequence in one step, so a device need not have compiled for a past.
    const std::uint32_t position = limits.context <= limits.tokens ? 0 : positions - tokens;
    const npl_sequence sequence{sizeof sequence,       position,         tokens, std::min(limits.wanted, 1U),
                                span->memories.data(), copies.sequence()};
    const npl_sequence* sequences = &sequence;
    Clock::duration fastest = Clock::duration::max(), total{};
    for (int run = 0; run < kMinRuns || (run < kMaxRuns && total < kEnough); ++run) {
      copies.truncate(sequence.position);
      for (const BoundSpan& part : schedule.spans) copies.extend(part.compiled->backend, positions);
      const Clock::time_point start = Clock::now();
      dispatcher.run_all(schedule, {sizeof(npl_run), &sequences, 1, inputs.data(), outputs.data()});
      const Clock::duration time = Clock::now() - start;
      fastest = std::min(fastest, time);
      total += time;
    }
    return std::chrono::duration<double>(fastest).count();
  };
  try {
    return {time_steps(std::min(limits.tokens, positions)), time_steps(1)};
  } catch (const Error&) {
    for (const BoundSpan& part : schedule.spans) {
      if (part.compiled->backend.has_abandoned_call()) part.compiled->backend.keep_for_abandoned_call(span);
    }
    throw;
  }
}

}  // namespace nopal::host
