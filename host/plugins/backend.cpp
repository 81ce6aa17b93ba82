#include "host/plugins/backend.h"

#include <algorithm>
#include <cstdio>

#include "host/execution/thread_team.h"
#include "host/placement/estimate.h"
#include "plugin-api/kit/busy.h"
#include "support/reporter.h"

namespace nopal::host {
namespace {

const char* text_of(npl_message& message) {
  message.text[sizeof message.text - 1] = '\0';
  std::ranges::replace_if(message.text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  return message.text[0] == '\0' ? "it gave no reason" : message.text;
}

// The last of some ascending sizes. An empty list, or 0, means no limit.
std::uint32_t largest(const std::uint32_t* sizes, std::uint32_t count) {
  return sizes == nullptr || count == 0 || sizes[count - 1] == 0 ? UINT32_MAX : sizes[count - 1];
}

// How long a busy device is waited for. A step can run elsewhere, but a compile would lose the device for its model.
constexpr double kBusyRunSeconds = 0.1;
constexpr double kBusyCompileSeconds = 5;

double seconds_or(std::chrono::milliseconds chosen, double otherwise) {
  return chosen.count() > 0 ? std::chrono::duration<double>(chosen).count() : otherwise;
}

// The deadlines are far beyond what a working device needs, since a backend that misses one is not used again.
double slowness_of(const npl_device& device) { return device.kind == NPL_DEVICE_ACCELERATOR ? 1 : 40; }

double default_run_seconds(const npl_span& span, const npl_device& device) {
  double cpu_seconds = 0;
  for (const kit::Op op : std::span(span.ops, span.op_count)) cpu_seconds += assumed_seconds(*op, *span.limits, 1);
  return 10 + 25 * cpu_seconds * slowness_of(device);
}

double default_compile_seconds(const npl_span& span, const npl_device& device) {
  double megabytes = 0;
  for (const kit::Op op : std::span(span.ops, span.op_count)) {
    if (kit::is_matmul(*op)) megabytes += static_cast<double>(op->weights[0]->bytes) / 1e6;
  }
  return 30 + 3 * megabytes * slowness_of(device);
}

}  // namespace

BackendFailure::BackendFailure(const Backend& backend, std::string reason, Cause cause)
    : Error(cause == kOutOfMemory ? ErrorKind::kOutOfMemory : ErrorKind::kBackend,
            fmt::format("the {} backend {}", backend.name(), reason)),
      backend(&backend),
      reason(std::move(reason)),
      cause(cause) {}

// The ABI forbids exceptions, but one that a plugin lets out need not end the app.
template <class Call>
npl_status Backend::enter(npl_message& message, Call call) const {
  const CrashWatch::Call watched(loaded_.watch.get());
  try {
    return call();
  } catch (const std::exception& error) {
    std::snprintf(message.text, sizeof message.text, "it threw an exception: %s", error.what());
    return NPL_FAILED;
  }
}

Backend::Backend(LoadedPlugin loaded, BackendOptions options, const BackendPolicy& policy, Services services)
    : loaded_(std::move(loaded)),
      plugin_(*loaded_.plugin),
      options_(std::move(options)),
      policy_(policy),
      services_(std::move(services)) {
  for (const auto& [key, value] : options_) {
    option_keys_.push_back(key.c_str());
    option_values_.push_back(value.c_str());
  }
  host_ = {
      .struct_size = sizeof host_,
      .abi_minor = NPL_ABI_MINOR,
      .thread_count = services_.team.size(),
      .context = this,
      .plugin_path = loaded_.path.c_str(),
      .option_keys = option_keys_.data(),
      .option_values = option_values_.data(),
      .option_count = static_cast<std::uint32_t>(options_.size()),
      .parallel_for = parallel_for,
      .warn =
          [](const npl_host* host, const char* text) {
            const auto& self = *static_cast<const Backend*>(host->context);
            if (text != nullptr) self.services_.warn(fmt::format("{}: {}", self.name(), text));
          },
      .extension = host_extension,
      .goal = static_cast<std::uint32_t>(services_.settings.goal == Goal::kEnergy || services_.settings.low_power
                                             ? NPL_GOAL_ENERGY
                                             : NPL_GOAL_LATENCY),
  };
  npl_message message{};
  const npl_status status = enter(message, [&] { return plugin_.open(&host_, &handle_, &device_, &message); });
  if (status != NPL_OK) throw OpenFailure(status, text_of(message));
  read_device();
}

void Backend::read_device() {
  if (device_.description == nullptr) device_.description = "";
  const std::uint32_t tokens = largest(device_.token_buckets, device_.token_bucket_count);
  capacity_ = kit::make_limits(tokens, tokens, largest(&device_.max_sequences, 1),
                               largest(device_.context_buckets, device_.context_bucket_count));
  const char* version = plugin_.version != nullptr ? plugin_.version : "";
  identity_ = fingerprint(loaded_.identity, name(), version, options_fingerprint(options_), device_.description);
  target_ = {name(), device_.target != nullptr ? fmt::format("version {} for {}", version, device_.target)
                                               : fmt::format("version {} for {} with options {:x}", version,
                                                             device_.description, options_fingerprint(options_))};
  for (const std::unique_ptr<Artifact>& artifact : services_.artifacts) {
    if (std::ranges::count(artifact->targets(), target_) > 0) artifacts_.push_back(artifact.get());
  }
  if (is_cpu()) return;

  own_team_ = std::make_unique<ThreadTeam>(services_.team.threads(), true);
  thread_ = std::make_unique<CallThread>();
  if (!NPL_HAS(&plugin_, npl_plugin, extension) || plugin_.extension == nullptr) return;
  const CrashWatch::Call watched(loaded_.watch.get());
  memory_ = {handle_, static_cast<const npl_ext_memory*>(plugin_.extension(handle_, NPL_EXT_MEMORY))};
  sequences_ = static_cast<const npl_ext_sequences*>(plugin_.extension(handle_, NPL_EXT_SEQUENCES));
}

Backend::~Backend() {
  thread_.reset();
  const CrashWatch::Call watched(loaded_.watch.get());
  run_memory_ = {};
  plugin_.close(handle_);
}

std::optional<Artifact::Bytes> Backend::find_compiled(Key key) const {
  for (const Artifact* artifact : artifacts_) {
    if (const auto bytes = artifact->find(key)) return bytes;
  }
  return std::nullopt;
}

const DeviceMemory* Backend::state_memory() const {
  return memory_.functions != nullptr && memory_.functions->holds_state != 0 ? &memory_ : nullptr;
}

std::uint64_t Backend::memory_budget() const {
  const auto limit = [](std::uint64_t bytes) { return bytes == 0 ? UINT64_MAX : bytes; };
  return std::min(limit(policy_.memory_bytes), limit(device_.memory_bytes));
}

npl_limits Backend::clamp(const npl_limits& limits) const {
  return kit::make_limits(std::min(limits.tokens, capacity_.tokens), std::min(limits.wanted, capacity_.wanted),
                          std::min(limits.sequences, capacity_.sequences), std::min(limits.context, capacity_.context));
}

template <class Work>
auto Backend::with_turn(Work work) const {
  try {
    return work(CallThread::Turn(*thread_));
  } catch (const CallThread::Overdue& overdue) {
    throw BackendFailure(*this, fmt::format("hung: a call did not return in {:.3g} s", overdue.seconds));
  }
}

// There are thousands of queries at each start, so they stay on the caller's thread.
QueryResult Backend::query(const npl_op& op, const npl_limits& typical, bool tapped) const {
  const npl_question question{sizeof question, &op, &typical, tapped};
  QueryResult answer;
  npl_message message{};
  const auto ask = [&](const auto& /*exclusive*/) {
    return enter(message, [&] { return plugin_.query(handle_, &question, &answer.cost, &message); });
  };
  answer.accepted = (thread_ ? with_turn(ask) : ask(std::lock_guard(mutex_))) == NPL_OK;
  if (!answer.accepted) answer.reason = text_of(message);
  return answer;
}

std::shared_ptr<Executable> Backend::compile(const npl_span& span, const Storage& storage) const {
  const auto executable = std::make_shared<Executable>();
  if (!thread_) {
    const std::lock_guard lock(mutex_);
    storage_ = storage;
    compile_here(*executable, span);
    check(executable->status, false, executable->message);
    return executable;
  }

  const npl_span& copy = executable->span.emplace(span).span();
  const Settings& settings = services_.settings;
  try {
    with_turn([&](const CallThread::Turn& turn) {
      storage_ = storage;
      turn.call([this, executable] { compile_here(*executable, executable->span->span()); },
                seconds_or(settings.compile_timeout, default_compile_seconds(copy, device_)),
                fmt::format("compiling for {}", name()));
    });
    check(executable->status, false, executable->message);
    executable->run.emplace(copy, std::exchange(executable->scratch_bytes, 0));
  } catch (const std::exception&) {
    release(executable);
    throw;
  }
  executable->run_seconds = seconds_or(settings.run_timeout, default_run_seconds(copy, device_));
  return executable;
}

void Backend::compile_here(Executable& made, const npl_span& span) const {
  made.status = kit::repeat_while_busy(kBusyCompileSeconds, [&] {
    return enter(made.message,
                 [&] { return plugin_.compile(handle_, &span, &made.handle, &made.scratch_bytes, &made.message); });
  });
  made.is_compiled = made.status == NPL_OK;
  storage_ = {};
}

Copies Backend::run(Executable& executable, const npl_run& run) const {
  const auto require_device = [&] {
    if (lost_) throw BackendFailure(*this, "has lost its device");
  };
  if (!thread_) {
    npl_message message{};
    require_device();
    check(run_here(executable.handle, run, message), true, message);
    return {};
  }

  return with_turn([&](const CallThread::Turn& turn) {
    require_device();
    RunCopy& copy = *executable.run;
    const Stopwatch copying_in;
    if (run_memory_.size() < copy.memory_bytes()) {
      run_memory_ = {};
      run_memory_ = {copy.memory_bytes(), memory_.functions != nullptr ? &memory_ : nullptr};
      has_run_memory_ = true;
    }
    Copies copies{copy.copy_in(run, run_memory_.data()), copying_in.seconds()};
    // Its release is posted behind this call, so the executable outlives it.
    turn.call(
        [this, made = &executable] { made->status = run_here(made->handle, made->run->run(), made->message = {}); },
        executable.run_seconds);
    check(executable.status, true, executable.message);
    const Stopwatch copying_out;
    copies += {copy.copy_out(run), copying_out.seconds()};
    return copies;
  });
}

npl_status Backend::run_here(npl_program* program, const npl_run& run, npl_message& message) const {
  return kit::repeat_while_busy(kBusyRunSeconds,
                                [&] { return enter(message, [&] { return plugin_.run(program, &run, &message); }); });
}

void Backend::release(std::shared_ptr<Executable> executable) const noexcept {
  auto work = [this, executable = std::move(executable)] {
    const CrashWatch::Call watched(loaded_.watch.get());
    if (executable->is_compiled) plugin_.release(executable->handle);
  };
  if (thread_) return thread_->post(std::move(work));
  const std::lock_guard lock(mutex_);
  work();
}

void Backend::truncate(std::uint64_t sequence, std::uint32_t position) const noexcept {
  thread_->post([=, this] {
    const CrashWatch::Call watched(loaded_.watch.get());
    sequences_->truncate(handle_, sequence, position);
  });
}

void Backend::trim() const noexcept {
  if (has_run_memory_.exchange(false)) thread_->post([this] { run_memory_ = {}; });
}

void Backend::keep_for_abandoned_call(std::shared_ptr<const void> memory) const noexcept {
  thread_->post([memory = std::move(memory)] {});
}

void Backend::check(npl_status status, bool is_run, npl_message& message) const {
  if (status == NPL_OK) return;
  const Reporter* reporter = CurrentReporter::get();
  if (status == NPL_CANCELLED && reporter != nullptr && reporter->cancelled()) fail(ErrorKind::kCancelled, "cancelled");
  if (status == NPL_DEVICE_LOST) {
    lost_ = true;
    throw BackendFailure(*this, fmt::format("lost its device: {}", text_of(message)));
  }
  const char* what = status == NPL_BUSY ? "was busy" : is_run ? "failed to run" : "failed to compile";
  throw BackendFailure(*this, fmt::format("{}: {}", what, text_of(message)),
                       status == NPL_OUT_OF_MEMORY    ? BackendFailure::kOutOfMemory
                       : is_run || status == NPL_BUSY ? BackendFailure::kMayPass
                                                      : BackendFailure::kLasting);
}

Key options_fingerprint(const BackendOptions& options) {
  Key key = 0;
  for (const auto& [name, value] : options) key = fingerprint(key, name, value);
  return key;
}

}  // namespace nopal::host
