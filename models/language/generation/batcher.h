// Lets the sequences of one program, each on a thread of its own, take their steps together. A batch reads the weights
// once for all of them, and on a CPU it changes no sequence's result.
#pragma once

#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <vector>

#include "host/execution/executor.h"

namespace nopal::language {

// One sequence's step, as its own executor would run it.
struct StepJob {
  host::Executor& executor;
  host::Phase phase;
  host::Step step;
  std::span<const void* const> inputs;
  std::span<void* const> outputs;
};

class Batcher {
 public:
  // The program must outlive it. Until two sequences meet, it costs nothing.
  explicit Batcher(const host::Program& program);
  ~Batcher();

  const host::Program& program() const { return program_; }

  // Held while a sequence has more steps to come, so that the others wait a moment for it.
  class Slot {
   public:
    explicit Slot(Batcher& batcher);
    Slot(const Slot&) = delete;
    Slot& operator=(const Slot&) = delete;
    ~Slot();

    bool is_batched() const { return is_member_ && batcher_.members_ > 1; }
    // How many tokens the next step of a prompt may read, of which `left` are unread. A long prompt takes short steps
    // while other sequences are answering, since each of their tokens waits for a whole step.
    std::size_t prefill_step(std::size_t left);
    // Returns when the step is done, by this thread or another.
    void run(const StepJob& job);

   private:
    friend class Batcher;

    void set_long(bool is_long);

    Batcher& batcher_;
    bool is_member_;
    bool is_long_ = false;
    const StepJob* job_ = nullptr;  // until it is done
    std::exception_ptr failure_;
    std::uint64_t last_batch_ = 0;
  };

  // Gives back scratch memory, unless a batch is using it.
  void trim();

 private:
  using Clock = std::chrono::steady_clock;
  class Runner;

  void submit(Slot& slot, const StepJob& job);
  void stop_awaiting(Slot& slot);
  void lead(std::unique_lock<std::mutex>& lock);
  void take_what_fits();
  std::uint64_t idle_bytes();

  const host::Program& program_;
  std::atomic<std::size_t> members_ = 0;
  std::atomic<std::size_t> long_members_ = 0;  // of those, the ones that are reading a long prompt
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Slot*> queue_;
  std::uint64_t batches_ = 0;
  std::size_t awaited_ = 0;  // of the last batch's slots, those that have not come back
  Clock::time_point deadline_;
  bool is_running_ = false;
  // These belong to the thread that runs a batch.
  std::vector<Slot*> taken_;
  std::unique_ptr<Runner> runner_;
  host::Memory::Holder holder_;
};

}  // namespace nopal::language
