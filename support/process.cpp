#include "support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <memory>
#include <tuple>

#include "support/error.h"

extern "C" char** environ;

namespace nopal {
namespace {

// The reading end, then the writing end. No other child inherits them.
std::pair<File, File> make_pipe(const Path& name) {
  int ends[2];
#ifdef __APPLE__
  const int failed = pipe(ends);  // it has no pipe2, so they can be inherited for a moment
#else
  const int failed = pipe2(ends, O_CLOEXEC);
#endif
  if (failed != 0) fail(ErrorKind::kIo, "cannot make a pipe: {}", std::generic_category().message(errno));
  const auto close_both = [](const int* both) {
    close(both[0]);
    close(both[1]);
  };
  const std::unique_ptr<const int, decltype(close_both)> originals(ends, close_both);
  return {File::duplicate(ends[0], name), File::duplicate(ends[1], name)};
}

}  // namespace

Process::Process(std::vector<std::string> words, std::map<int, int> descriptors, Group group) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  std::optional<File> writing_end;
  for (auto& [theirs, ours] : descriptors) {
    if (ours != kPipe) continue;
    std::tie(output_, writing_end) = make_pipe(words[0]);
    ours = writing_end->descriptor();
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [theirs, ours] : descriptors) posix_spawn_file_actions_adddup2(&actions, ours, theirs);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!descriptors.contains(stream)) posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (group == Group::kOwn) posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  start_error_ = {posix_spawnp(&id_, arguments[0], &actions, &attributes, arguments.data(), environ),
                  std::generic_category()};
  if (start_error_) id_ = 0;
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
}

Process::~Process() {
  send(SIGKILL);
  wait();
}

void Process::send(int signal) const {
  if (id_ != 0) kill(id_, signal);
}

int Process::wait() {
  while (!wait_or_signal()) continue;
  return status_;
}

std::optional<int> Process::wait_or_signal() {
  if (id_ != 0 && waitpid(id_, &status_, 0) < 0 && errno == EINTR) return std::nullopt;
  id_ = 0;
  return status_;
}

}  // namespace nopal
