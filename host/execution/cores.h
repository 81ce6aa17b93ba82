// Which cores the threads run on, and how many threads there are.
#pragma once

#include <optional>
#include <vector>

#include "support/file.h"

namespace nopal::host {

// The system's numbers for some cores, in ascending order.
using Cores = std::vector<unsigned>;

struct CoreChoice {
  enum Kind { kPerformance, kAll, kListed };

  Kind kind = kPerformance;
  Cores listed;
};

struct Threads {
  unsigned count = 1;
  Cores cores;  // that the workers are confined to; empty leaves them to the system
};

// A `count` of 0 means one thread for each chosen core, within the affinity mask and the cgroups' quotas.
Threads choose_threads(unsigned count, const CoreChoice& choice);
// The same for a process that may use the `allowed` cores. Here and below, `root` stands for "/".
Threads choose_threads(unsigned count, const CoreChoice& choice, const Cores& allowed, const Path& root);

// The tightest CPU quota on this process, in cores.
std::optional<double> cgroup_quota(const Path& root);

// Confines the calling thread to `cores`, or on Apple's systems, which cannot, asks for the fast ones. A refusal costs
// only speed.
void move_to_cores(const Cores& cores);

}  // namespace nopal::host
