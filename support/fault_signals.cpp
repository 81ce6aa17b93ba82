#include "support/fault_signals.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <mutex>

namespace nopal {
namespace {

struct SignalState {
  unsigned hooks = 0;
  bool installed = false;
  struct sigaction previous{};
};

constexpr int kStandardSignals = 32;

std::mutex signals_mutex;
SignalState signal_states[kStandardSignals];
std::atomic<bool (*)(const void*)> bus_error_repair;
std::atomic<void (*)(bool)> fault_observer;

void on_fault(int signal, siginfo_t* info, void* context) {
  const struct sigaction& previous = signal_states[signal].previous;
  const bool is_handled = previous.sa_handler != SIG_DFL && previous.sa_handler != SIG_IGN;
  const bool was_sent = info->si_code == SI_USER || info->si_code == SI_QUEUE;
  const auto repair = bus_error_repair.load();
  const auto observe = fault_observer.load();

  const int saved_errno = errno;
  const bool is_repaired = signal == SIGBUS && !was_sent && repair != nullptr && repair(info->si_addr);
  if (!is_repaired && observe != nullptr && (!was_sent || info->si_pid == getpid())) observe(!is_handled);
  errno = saved_errno;
  if (is_repaired) return;

  // The kernel would have reset a one-shot handler. Otherwise one that returns would meet the same fault forever.
  if (is_handled && (previous.sa_flags & SA_RESETHAND) != 0) std::signal(signal, SIG_DFL);
  if (!is_handled) {
    sigaction(signal, &previous, nullptr);
    raise(signal);
  } else if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
}

}  // namespace

FaultSignalHook::FaultSignalHook(int signal) : signal_(signal) {
  const std::lock_guard lock(signals_mutex);
  SignalState& state = signal_states[signal];
  ++state.hooks;
  if (state.installed) return;
  struct sigaction action{};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  state.installed = sigaction(signal, &action, &state.previous) == 0;
}

// A handler that the app installed later may pass signals on to ours, so ours then counts as still installed.
FaultSignalHook::~FaultSignalHook() {
  const std::lock_guard lock(signals_mutex);
  SignalState& state = signal_states[signal_];
  if (--state.hooks > 0) return;
  struct sigaction current{};
  sigaction(signal_, nullptr, &current);
  if (current.sa_sigaction == on_fault) sigaction(signal_, &state.previous, nullptr);
  state.installed = current.sa_sigaction != on_fault && current.sa_handler != SIG_DFL;
}

void set_bus_error_repair(bool (*repair)(const void*)) { bus_error_repair = repair; }

void set_fault_observer(void (*observe)(bool)) { fault_observer = observe; }

}  // namespace nopal
