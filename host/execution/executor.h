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

class Executor {
 public:
  explicit Executor(const Program& program);

  // The buffers are in the order of the program's inputs and outputs. No state advances unless every span succeeds.
  // If a backend fails, the step runs again without it. Only that, and a first run's check against the CPU, allocate.
  void run(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
           std::span<void* const> outputs);

  // Those that have run since `forget_backends`, in order of first use.
  const std::vector<const Backend*>& backends_used() const { return backends_used_; }
  void forget_backends() { backends_used_.clear(); }
  // Records a backend that ran this executor's step as part of another executor's batch.
  void count_as_used(const Backend& backend);

  // From now on, sums the time of each op of the program, from zero.
  void start_profile() { op_seconds_.assign(program_.ops().size(), 0); }
  std::span<const double> op_seconds() const { return op_seconds_; }

  // Gives scratch memory back, at once or at the end of the current run. Any thread may call it.
  void trim() const { scratch_->trim(); }

 private:
  struct Scratch {
    explicit Scratch(Memory& memory) : holder(memory, [this](bool /*drop_cache*/) { trim(); }) {}
    void trim();

    Dispatcher dispatcher;
    TicketLock in_use;
    std::atomic<bool> should_trim = false;
    Memory::Holder holder;
  };

  void prepare(std::span<const Step> steps);
  void run_unwatched(Phase phase, std::span<const Step> steps, const void* const* inputs, void* const* outputs);
  void run_watched(Phase phase, std::span<const Step> steps, std::span<const void* const> inputs,
                   std::span<void* const> outputs);
  void adopt_plan();
  void attempt(Phase phase, npl_run whole);

  const Program& program_;
  std::shared_ptr<const Plan> plan_;
  std::unique_ptr<Scratch> scratch_;
  std::vector<npl_sequence> sequences_;
  std::vector<const npl_sequence*> sequence_pointers_;
  std::vector<const Backend*> backends_used_;
  std::vector<double> op_seconds_;
};

}  // namespace nopal::host
