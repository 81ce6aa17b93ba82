#include "models/language/generation/batcher.h"

#include <algorithm>
#include <cstring>

#include "models/language/generation/step_buffers.h"
#include "models/language/model.h"

namespace nopal::language {
namespace {

constexpr std::uint32_t kMaxSequences = 16;
// A batch waits this long, and a quarter of its predecessor's time, for the sequences that are still sampling. One
// that comes later, such as from a slow callback, joins the batch after.
constexpr std::chrono::milliseconds kMinWait{2};

// A step of eight tokens takes about twice as long as a step of one.
constexpr std::size_t kPrefillTokensPerAnswer = 7;

// There is room for the largest single step, and a token for each of the others.
npl_limits batch_limits(const npl_limits& single) {
  return kit::make_limits(single.tokens + kMaxSequences, single.wanted + kMaxSequences, kMaxSequences, single.context);
}

// Accelerators take one sequence at a time, and a batch mixes the phases.
bool can_batch(const host::Program& program) {
  const std::shared_ptr<const host::Plan> plan = program.plan();
  const auto& backends = plan->placements.decode.backend_of_op;
  return backends == plan->placements.prefill.backend_of_op && std::ranges::all_of(backends, &host::Backend::is_cpu);
}

}  // namespace

// The same ops, compiled for several sequences.
class Batcher::Runner {
 public:
  explicit Runner(const host::Program& single)
      : program_(single.runtime(), single.ops(), {single.outputs().begin(), single.outputs().end()},
                 batch_limits(single.limits())),
        executor_(program_),
        inputs_(program_),
        outputs_(program_) {}

  void run(std::span<Slot* const> slots) {
    if (charge_.bytes() == 0) charge_ = {program_.runtime().memory(), program_.working_bytes()};
    steps_.clear();
    for (const Slot* slot : slots) steps_.push_back(slot->job_->step);
    for_each_part(program_.inputs(), inputs_, slots,
                  [](const StepJob& job, std::size_t i, void* part, std::size_t size) {
                    std::memcpy(part, job.inputs[i], size);
                  });
    executor_.begin_request();
    executor_.run(host::Phase::kDecode, steps_, inputs_.buffers(), outputs_.buffers());
    for_each_part(program_.outputs(), outputs_, slots,
                  [](const StepJob& job, std::size_t i, void* part, std::size_t size) {
                    std::memcpy(job.outputs[i], part, size);
                  });
    for (const Slot* slot : slots) {
      for (const host::Backend* backend : executor_.backends_used()) slot->job_->executor.count_as_used(*backend);
    }
  }

  std::uint64_t charged_bytes() const { return charge_.bytes(); }

  void trim() {
    charge_ = {};
    executor_.trim();
    inputs_.release();
    outputs_.release();
  }

 private:
  using Copy = void (*)(const StepJob& job, std::size_t tensor, void* part, std::size_t size);

  // In each tensor, the sequences' rows follow one another.
  static void for_each_part(std::span<const kit::Tensor> tensors, const StepBuffers& memory,
                            std::span<Slot* const> slots, Copy copy) {
    for (std::size_t i = 0; i < tensors.size(); ++i) {
      auto* part = static_cast<std::byte*>(memory.buffers()[i]);
      for (const Slot* slot : slots) {
        const std::size_t size = slot->job_->step.values_in(tensors[i]) * sizeof(float);
        copy(*slot->job_, i, part, size);
        part += size;
      }
    }
  }

  host::Program program_;
  host::Executor executor_;
  Inputs inputs_;
  Outputs outputs_;
  std::vector<host::Step> steps_;
  host::Memory::Charge charge_;
};

Batcher::Slot::Slot(Batcher& batcher) : batcher_(batcher), is_member_(can_batch(batcher.program_)) {
  if (is_member_) ++batcher_.members_;
}

Batcher::Slot::~Slot() {
  if (!is_member_) return;
  set_long(false);
  const std::lock_guard lock(batcher_.mutex_);
  --batcher_.members_;
  batcher_.stop_awaiting(*this);
  if (batcher_.awaited_ == 0) batcher_.changed_.notify_all();
}

void Batcher::Slot::set_long(bool is_long) {
  if (std::exchange(is_long_, is_long) != is_long) is_long ? ++batcher_.long_members_ : --batcher_.long_members_;
}

std::size_t Batcher::Slot::prefill_step(std::size_t left) {
  if (!is_member_) return kStepTokens;
  set_long(left > kStepTokens);
  const std::size_t reading = batcher_.long_members_, members = std::max<std::size_t>(batcher_.members_, reading);
  if (!is_long_ || members == reading) return kStepTokens;
  return std::clamp<std::size_t>(kPrefillTokensPerAnswer * (members - reading) / reading, 1, kStepTokens);
}

void Batcher::Slot::run(const StepJob& job) {
  if (is_batched()) return batcher_.submit(*this, job);
  job.executor.run(job.phase, {&job.step, 1}, job.inputs, job.outputs);
}

Batcher::Batcher(const host::Program& program)
    : program_(program),
      holder_(program.runtime().memory(), [this](bool /*drop_cache*/) { trim(); }, [this] { return idle_bytes(); }) {
  taken_.reserve(kMaxSequences);
}

Batcher::~Batcher() = default;

void Batcher::trim() {
  const std::lock_guard lock(mutex_);
  if (!is_running_ && runner_) runner_->trim();
}

std::uint64_t Batcher::idle_bytes() {
  const std::lock_guard lock(mutex_);
  return members_ < 2 && !is_running_ && runner_ ? runner_->charged_bytes() : 0;
}

// The last to arrive runs the batch, since it is awake already.
void Batcher::submit(Slot& slot, const StepJob& job) {
  std::unique_lock lock(mutex_);
  queue_.push_back(&slot);
  slot.job_ = &job;
  stop_awaiting(slot);
  while (slot.job_ != nullptr) {
    if (is_running_) {
      changed_.wait(lock);
    } else if (const Clock::time_point deadline = deadline_; awaited_ > 0 && Clock::now() < deadline) {
      changed_.wait_until(lock, deadline);
    } else {
      lead(lock);
    }
  }
  if (slot.failure_) std::rethrow_exception(std::exchange(slot.failure_, nullptr));
}

void Batcher::stop_awaiting(Slot& slot) {
  if (std::exchange(slot.last_batch_, 0) == batches_ && awaited_ > 0) --awaited_;
}

void Batcher::lead(std::unique_lock<std::mutex>& lock) {
  take_what_fits();
  is_running_ = true;
  lock.unlock();
  const Clock::time_point start = Clock::now();
  std::exception_ptr failure;
  try {
    if (!runner_) runner_ = std::make_unique<Runner>(program_);
    runner_->run(taken_);
  } catch (...) {
    failure = std::current_exception();
  }
  const Clock::time_point end = Clock::now();

  lock.lock();
  is_running_ = false;
  ++batches_;
  awaited_ = taken_.size();
  deadline_ = end + kMinWait + (end - start) / 4;
  for (Slot* slot : taken_) {
    slot->job_ = nullptr;
    slot->failure_ = failure;
    slot->last_batch_ = batches_;
  }
  changed_.notify_all();
}

// The first in the queue always fits, so no sequence starves.
void Batcher::take_what_fits() {
  npl_limits room = batch_limits(program_.limits());
  taken_.clear();
  std::erase_if(queue_, [&](Slot* slot) {
    const host::Step& step = slot->job_->step;
    if (taken_.size() == room.sequences || step.tokens > room.tokens || step.wanted > room.wanted) return false;
    room.tokens -= step.tokens;
    room.wanted -= step.wanted;
    taken_.push_back(slot);
    return true;
  });
}

}  // namespace nopal::language
