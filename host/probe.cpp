#include "host/probe.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "support/error.h"

extern char** environ;

namespace nopal::host {
namespace {

using Clock = std::chrono::steady_clock;

// The plugin's time begins once the child is running, however busy the device is.
constexpr std::chrono::seconds kLongestStart{30};

// Returns 0 if the program does not start. What a plugin prints goes nowhere.
pid_t spawn(std::vector<std::string> words, int report) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, report, kProbeDescriptor);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  return error == 0 ? child : 0;
}

// Returns false if the time ran out before the child had finished its report or died.
bool read_report(int descriptor, std::chrono::milliseconds timeout, std::string& report) {
  Clock::time_point deadline = Clock::now() + kLongestStart;
  while (report.size() < 2) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    pollfd waiting{descriptor, POLLIN, 0};
    const int ready = poll(&waiting, 1, left > 0 ? static_cast<int>(left) : 0);
    if (ready < 0 && errno == EINTR) continue;
    if (ready <= 0) return false;
    char letter = 0;
    if (read(descriptor, &letter, 1) != 1) break;
    report += letter;
    deadline = Clock::now() + timeout;
  }
  return true;
}

ProbeResult judge_death(int status) {
  if (!WIFSIGNALED(status)) return {ProbeResult::kMisbehaved, 0, "ended the process"};
  const int signal = WTERMSIG(status);
  const bool was_killed = signal == SIGKILL || signal == SIGTERM || signal == SIGINT || signal == SIGHUP;
  if (was_killed) return {ProbeResult::kInconclusive};
  return {ProbeResult::kMisbehaved, 0, fmt::format("crashed ({})", strsignal(signal))};
}

}  // namespace

ProbeResult probe(const Settings& settings, const Path& library, const BackendOptions* options) {
  const auto timeout = settings.probe_timeout;
  std::vector<std::string> words{settings.probe_program.string(), options != nullptr ? "open" : "load",
                                 library.string(), std::to_string(timeout.count() / 1000 + 2)};
  for (const auto& [key, value] : options != nullptr ? *options : BackendOptions())
    words.insert(words.end(), {key, value});

  int ends[2];
  if (pipe(ends) != 0) return {ProbeResult::kInconclusive};
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
  const pid_t child = spawn(std::move(words), ends[1]);
  close(ends[1]);
  std::string report;
  const bool in_time = read_report(ends[0], timeout, report);
  close(ends[0]);
  if (child == 0) return {ProbeResult::kInconclusive};

  if (!in_time) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;

  if (report.empty() || report.back() == kProbeRefused) return {ProbeResult::kInconclusive};
  if (report.size() == 2) return {ProbeResult::kSurvived, static_cast<std::uint32_t>(report[1] - '0')};
  if (!in_time) return {ProbeResult::kMisbehaved, 0, fmt::format("hung for {} ms", timeout.count())};
  return judge_death(status);
}

}  // namespace nopal::host
