// The backends of this process, and the threads that they share.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "host/backend.h"
#include "host/settings.h"
#include "host/thread_team.h"

namespace nopal::host {

// A file that discovery looked at.
struct Candidate {
  std::string name;
  Path path;
  std::string abi;                   // such as "1.0", if it got as far as saying
  std::string reason;                // why it is not usable
  std::unique_ptr<Backend> backend;  // null if it is not
};

class Runtime {
 public:
  Runtime(Settings settings, Warn warn);

  const Settings& settings() const { return settings_; }
  ThreadTeam& team() const { return team_; }
  const std::vector<Candidate>& candidates() const { return candidates_; }
  std::vector<const Backend*> backends() const;
  void warn(std::string_view message) const { warn_(message); }

 private:
  Candidate load(const Path& path) const;

  Settings settings_;
  Warn warn_;
  mutable ThreadTeam team_;
  std::vector<Candidate> candidates_;
};

}  // namespace nopal::host
