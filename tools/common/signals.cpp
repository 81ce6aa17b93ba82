#include "tools/common/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>

#include "support/error.h"

namespace nopal::cli {
namespace {

// If cancelling does not work, this many presses of Ctrl-C kill the process.
constexpr int kPressesToKill = 3;
// After a repeated SIGTERM the process exits within this time, even if a backend hangs.
constexpr unsigned kSecondsToExit = 5;

std::atomic<nopal_runtime*> current_runtime;
std::atomic<int> presses;
std::atomic<int> terminations;
std::atomic<bool> has_hangup;

void on_signal(int signal) {
  if (signal != SIGINT) {
    if (++terminations == 2) alarm(kSecondsToExit);
  } else if (++presses == kPressesToKill) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
  nopal_runtime_cancel(current_runtime);
}

}  // namespace

void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGALRM, [](int /*signal*/) { _exit(1); });
  struct sigaction action{};
  action.sa_handler = on_signal;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

void catch_hangups() {
  std::signal(SIGHUP, [](int /*signal*/) { has_hangup = true; });
}

bool take_hangup() { return has_hangup.exchange(false); }

void cancel_on_signal(nopal_runtime* runtime) { current_runtime = runtime; }

void cancel_if_interrupted() {
  if (interrupted()) nopal_runtime_cancel(current_runtime);
}

int stop_signals() { return presses + terminations; }

bool interrupted() { return stop_signals() > 0; }

void stop_if_interrupted() {
  if (interrupted()) fail(ErrorKind::kCancelled, "interrupted");
}

void clear_interruption() { presses = 0; }

}  // namespace nopal::cli
