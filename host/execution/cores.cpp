#include "host/execution/cores.h"

#include <fmt/ranges.h>
#include <pthread.h>
#include <sched.h>
#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>
#include <string>
#include <thread>

#include "support/error.h"

namespace nopal::host {
namespace {

// "max" in version 2 and -1 in version 1 mean no limit.
std::optional<double> quota_in(const Path& group, bool version_2) {
  double quota = 0, period = 0;
  if (version_2) {
    std::ifstream(group / "cpu.max") >> quota >> period;
  } else {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

Cores allowed_cores() {
  Cores cores;
#ifndef __APPLE__
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) {
    for (unsigned core = 0; core < CPU_SETSIZE; ++core) {
      if (CPU_ISSET(core, &set)) cores.push_back(core);
    }
    return cores;
  }
#endif
  cores.resize(std::max(std::thread::hardware_concurrency(), 1U));
  std::iota(cores.begin(), cores.end(), 0);
  return cores;
}

#ifdef __APPLE__
// Only their number means anything here.
Cores performance_cores(Cores cores, const Path& /*root*/) {
  unsigned count = 0;
  std::size_t size = sizeof count;
  if (sysctlbyname("hw.perflevel0.logicalcpu", &count, &size, nullptr, 0) == 0 && count > 0 && count < cores.size())
    cores.resize(count);
  return cores;
}
#else
// Only the slowest class of cores can be little. A middle class may have under half the capacity of the fastest core,
// and still be worth using.
Cores performance_cores(const Cores& cores, const Path& root) {
  constexpr double kLittleShare = 0.6;
  std::vector<unsigned> capacities(cores.size());
  for (std::size_t i = 0; i < cores.size(); ++i)
    std::ifstream(root / fmt::format("sys/devices/system/cpu/cpu{}/cpu_capacity", cores[i])) >> capacities[i];
  const auto [least, most] = std::ranges::minmax(capacities);
  if (least == 0 || least >= kLittleShare * most) return cores;
  Cores fast;
  for (std::size_t i = 0; i < cores.size(); ++i) {
    if (capacities[i] > least) fast.push_back(cores[i]);
  }
  // One fast core does less than all of them together.
  return fast.size() > 1 ? fast : cores;
}
#endif

}  // namespace

std::optional<double> cgroup_quota(const Path& root) {
  std::optional<double> tightest;
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string id, controllers, path;
       std::getline(groups, id, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    const bool version_2 = controllers.empty();
    if (!version_2 && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    const Path mount = root / (version_2 ? "sys/fs/cgroup" : "sys/fs/cgroup/cpu");
    for (Path group = Path(path).relative_path();; group = group.parent_path()) {
      if (const auto quota = quota_in(mount / group, version_2)) tightest = std::min(*quota, tightest.value_or(*quota));
      if (group.empty()) break;
    }
  }
  return tightest;
}

Threads choose_threads(unsigned count, const CoreChoice& choice, const Cores& allowed, const Path& root) {
  Cores cores = allowed;
  if (choice.kind == CoreChoice::kListed) {
    std::erase_if(cores, [&](unsigned core) { return std::ranges::count(choice.listed, core) == 0; });
    if (cores.empty()) {
      fail(ErrorKind::kInvalidArgument, "cores: this process may use none of those listed, but only {}",
           fmt::join(allowed, ", "));
    }
  } else if (choice.kind == CoreChoice::kPerformance) {
    // More threads than fast cores would be slower still if they had to share those.
    if (Cores fast = performance_cores(allowed, root); count <= fast.size()) cores = std::move(fast);
  }
  if (count == 0) {
    count = cores.size();
    if (const auto quota = cgroup_quota(root)) count = std::min(count, static_cast<unsigned>(std::ceil(*quota)));
  }
  return {count, cores == allowed ? Cores() : cores};
}

Threads choose_threads(unsigned count, const CoreChoice& choice) {
#ifdef __APPLE__
  if (choice.kind == CoreChoice::kListed) {
    fail(ErrorKind::kUnsupported, R"(cores: this system cannot pin threads; choose "performance" or "all")");
  }
#endif
  return choose_threads(count, choice, allowed_cores(), "/");
}

void move_to_cores(const Cores& cores) {
  if (cores.empty()) return;
#ifdef __APPLE__
  pthread_set_qos_class_self_np(QOS_CLASS_USER_INITIATED, 0);
#else
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned core : cores) CPU_SET(core, &set);
  sched_setaffinity(0, sizeof set, &set);
#endif
}

}  // namespace nopal::host
