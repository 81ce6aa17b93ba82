#include "tools/cli/signals.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "support/error.h"

namespace nopal::cli {
namespace {

// Someone who presses Ctrl-C this often is not being heard.
constexpr int kPressesToKill = 3;

std::atomic<nopal_runtime*> current_runtime;
std::atomic<int> presses;
std::atomic<bool> terminated;

void on_signal(int signal) {
  if (signal != SIGINT) {
    terminated = true;
  } else if (++presses == kPressesToKill) {
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }
  nopal_runtime_cancel(current_runtime);
}

void on_bus_error(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code != BUS_ADRERR) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
    return;
  }
  static std::atomic_flag is_ending;
  while (is_ending.test_and_set()) pause();  // every thread that reads the file comes here
  constexpr std::string_view kLine =
      "nopal: a file in use was cut short, or its disk failed; to replace a model, rename the new file over it\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kLine.data(), kLine.size());
  _exit(EXIT_FAILURE);
}

}  // namespace

void handle_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  struct sigaction action{};
  action.sa_handler = on_signal;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

void cancel_on_signal(nopal_runtime* runtime) { current_runtime = runtime; }

void cancel_if_interrupted() {
  if (interrupted()) nopal_runtime_cancel(current_runtime);
}

bool interrupted() { return presses > 0 || terminated; }

void stop_if_interrupted() {
  if (interrupted()) fail(ErrorKind::kCancelled, "interrupted");
}

void forgive_interruption() { presses = 0; }

}  // namespace nopal::cli
