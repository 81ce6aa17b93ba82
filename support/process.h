// Another program, run as a child.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <system_error>
#include <vector>

#include "support/file.h"

namespace nopal {

class Process {
 public:
  // In a group of its own, a child does not hear Ctrl-C.
  enum class Group { kParents, kOwn };
  // In place of one of this process's descriptors: a new pipe, whose other end is `output`.
  static constexpr int kPipe = -1;

  // The first word is a path, or a name to look for in PATH. `descriptors` says which of this process's each of the
  // child's is; a standard stream that it leaves out is /dev/null.
  Process(std::vector<std::string> words, std::map<int, int> descriptors, Group group = Group::kParents);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  // Kills it, if it still runs.
  ~Process();

  // Why it did not start. Each caller has its own remedy to name.
  std::error_code start_error() const { return start_error_; }
  const File& output() const { return output_.value(); }

  void send(int signal) const;
  // Its status, as waitpid gives it.
  int wait();
  // The same, or nothing if a signal comes first.
  std::optional<int> wait_or_signal();

 private:
  pid_t id_ = 0;  // 0 unless it is still to be waited for
  int status_ = 0;
  std::error_code start_error_;
  std::optional<File> output_;
};

}  // namespace nopal
