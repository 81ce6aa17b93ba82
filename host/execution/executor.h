// Runs a program, one step at a time. It holds the memory that a run needs, so each thread uses its own.
#pragma once

#include <span>
#include <vector>

#include "host/execution/dispatcher.h"
#include "host/execution/program.h"
#include "host/execution/state.h"
#include "support/ticket_lock.h"

namespace nopal::host {

struct Step {
  // How many of the tensor's values are this step's.
  std::size_t values_in(kit::Tensor tensor) const {
    return std::size_t{tensor->rows == NPL_ROWS_TOKENS ? tokens : wanted} * tensor->width;
  }

  SequenceState* state;
  std::uint32_t tokens;
  std::uint32_t wanted;
};

// What a span has cost since a profile began.
struct SpanProfile {
  const Backend* backend;
  std::span<const kit::Op> ops;
  std::uint64_t runs = 0;
  double seconds = 0;  // with the copies
  Copies copies;
};

class Executor {
 public:
  explicit Executor(const Program& program);

  // The buffers are in the order of the program's inputs and outputs. No state advances unless every span succeeds.
  // If a backend fails, the step runs again without it. Only that, and a first run's check against the CPU, allocate.
  void run(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
           std::span<void* const> outputs);

  // Those that have run since `begin_request`, in order of first use.
  const std::vector<const Backend*>& backends_used() const { return backends_used_; }
  // Those that a step has done without since then, though the program's plan has them.
  const std::vector<BackendExclusion>& setbacks() const { return setbacks_; }
  // Also gives a backend that has failed once another try.
  void begin_request();
  // Records a backend that ran this executor's step as part of another executor's batch.
  void count_as_used(const Backend& backend);

  // From now on, sums the time of each op of the program, from zero.
  void start_profile();
  std::span<const double> op_seconds() const { return op_seconds_; }
  std::span<const SpanProfile> span_profiles() const { return span_profiles_; }

  // Gives scratch memory back, at once or at the end of the current run. Any thread may call it.
  void trim() const { scratch_->trim(); }

 private:
  struct Scratch {
    explicit Scratch(const Runtime& runtime)
        : runtime(runtime), holder(runtime.memory(), [this](bool /*drop_cache*/) { trim(); }) {}
    void trim();

    const Runtime& runtime;
    Dispatcher dispatcher;
    TicketLock in_use;
    std::atomic<bool> should_trim = false;
    Memory::Holder holder;
  };

  void require_within_limits(std::span<const Step> steps) const;
  void prepare(const Plan& plan, std::span<const Step> steps);
  void run_unwatched(Phase phase, std::span<const Step> steps, const void* const* inputs, void* const* outputs);
  void run_watched(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
                   std::span<void* const> outputs);
  std::shared_ptr<const Plan> choose_plan(std::shared_ptr<const Plan> plan, Phase phase, const npl_run& whole);
  std::shared_ptr<const Plan> go_without(const Plan& plan, const Backend& backend,
                                         const std::function<std::string()>& reason);
  void attempt(const Plan& plan, Phase phase, std::span<const Step> steps, npl_run whole);
  void run_span(const Schedule& schedule, const BoundSpan& span, std::span<const Step> steps, const npl_run& whole);
  void show_tensors(const BoundSpan& span, const npl_run& whole) const;

  const Program& program_;
  std::unique_ptr<Scratch> scratch_;
  std::vector<npl_sequence> sequences_;
  std::vector<const npl_sequence*> sequence_pointers_;
  std::vector<const Backend*> backends_used_;
  std::vector<BackendExclusion> setbacks_;
  std::vector<double> op_seconds_;
  std::vector<SpanProfile> span_profiles_;
};

}  // namespace nopal::host
