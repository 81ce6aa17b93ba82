#include <sched.h>

#include <ctime>
#include <thread>

#include "host/execution/cores.h"
#include "host/execution/thread_team.h"
#include "tests/host/rig.h"

namespace nopal::host {
namespace {

// Whether each task ran once, and no two that overlapped had the same thread number.
bool runs_each_task_once(ThreadTeam& team, std::size_t count) {
  std::vector<int> calls(count);
  std::vector<std::atomic<int>> busy(team.size());
  std::atomic<bool> clashed = false;
  team.for_each(count, [&](std::uint32_t index, std::uint32_t thread) {
    if (busy.at(thread)++ != 0) clashed = true;
    ++calls[index];
    if (index % 17 == 16 && count % 16 == 0) std::this_thread::yield();
    --busy[thread];
  });
  return !clashed && std::ranges::count(calls, 1) == std::ssize(calls);
}

TEST(Team, RunsEachTaskOnceAtAnySize) {
  for (const unsigned size : {1, 2, 3, 8}) {
    ThreadTeam team(size);
    for (int job = 0; job < 2000; ++job) ASSERT_TRUE(runs_each_task_once(team, job % 41)) << size << " " << job;
  }
}

TEST(Team, ServesConcurrentCallers) {
  ThreadTeam team(3);
  const auto call = [&] {
    for (int job = 0; job < 1000; ++job) ASSERT_TRUE(runs_each_task_once(team, job % 41));
  };
  std::array callers{std::thread(call), std::thread(call), std::thread(call)};
  for (std::thread& caller : callers) caller.join();
}

TEST(Team, WakesWorkersThatHaveFallenAsleep) {
  ThreadTeam team(3);
  for (int round = 0; round < 3; ++round) {
    std::atomic<unsigned> arrived = 0, threads = 0;
    team.for_each(3, [&](std::uint32_t, std::uint32_t thread) {
      threads |= 1U << thread;
      for (++arrived; arrived < 3;) std::this_thread::yield();
    });
    EXPECT_EQ(threads, 0b111);
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(Team, WithLowPowerRunsEachTaskOnceAndSleepsWhileItWaits) {
  ThreadTeam team({3, {}}, true);
  for (int job = 0; job < 2000; ++job) ASSERT_TRUE(runs_each_task_once(team, job % 41)) << job;

  // The caller waits for a slow worker.
  const std::clock_t start = std::clock();
  std::atomic<bool> has_begun = false;
  team.for_each(2, [&](std::uint32_t, std::uint32_t thread) {
    for (int wait = 0; thread == 0 && !has_begun && wait < 200; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    has_begun = true;
    if (thread != 0) std::this_thread::sleep_for(std::chrono::milliseconds(300));
  });
  EXPECT_LT(std::clock() - start, CLOCKS_PER_SEC / 50);
}

#ifdef __linux__
TEST(Team, ConfinesItsWorkersAndNotItsCaller) {
  const auto own_cores = [] {
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : 0;
  };
  const int before = own_cores();
  if (before < 2) GTEST_SKIP() << "there is only one core";
  ThreadTeam team(choose_threads(2, {CoreChoice::kListed, {static_cast<unsigned>(sched_getcpu())}}), false);
  std::atomic<unsigned> arrived = 0;
  int cores[2] = {};
  team.for_each(2, [&](std::uint32_t, std::uint32_t thread) {
    cores[thread] = own_cores();
    for (++arrived; arrived < 2;) std::this_thread::yield();
  });
  EXPECT_THAT(cores, ElementsAre(before, 1));
}

// The number of threads, and then their cores.
Cores chosen_on(const std::vector<int>& capacities, unsigned count = 0, const CoreChoice& choice = {}) {
  const nopal::testing::TempFolder root;
  Cores allowed;
  for (const int capacity : capacities) {
    const Path folder = root / fmt::format("sys/devices/system/cpu/cpu{}", allowed.size());
    make_folders(folder);
    if (capacity > 0) write_file_atomically(folder / "cpu_capacity", std::to_string(capacity));
    allowed.push_back(allowed.size());
  }
  Threads threads = choose_threads(count, choice, allowed, root.path());
  threads.cores.insert(threads.cores.begin(), threads.count);
  return threads.cores;
}

TEST(ChoiceOfCores, LeavesOutOnlyLittleOnes) {
  EXPECT_THAT(chosen_on({530, 530, 530, 530, 1024, 1024, 1024, 1024}), ElementsAre(4, 4, 5, 6, 7));
  EXPECT_THAT(chosen_on({160, 160, 160, 160, 498, 498, 1024, 1024}), ElementsAre(4, 4, 5, 6, 7));
  EXPECT_THAT(chosen_on({765, 765, 765, 1024}), ElementsAre(4));
  EXPECT_THAT(chosen_on({300, 300, 300, 1024}), ElementsAre(4));
  EXPECT_THAT(chosen_on({0, 0, 0}), ElementsAre(3));
}

TEST(ChoiceOfCores, FollowsTheOwner) {
  const std::vector<int> phone{300, 300, 1024, 1024};
  EXPECT_THAT(chosen_on(phone, 1), ElementsAre(1, 2, 3));
  EXPECT_THAT(chosen_on(phone, 3), ElementsAre(3));
  EXPECT_THAT(chosen_on(phone, 0, {CoreChoice::kAll}), ElementsAre(4));
  EXPECT_THAT(chosen_on(phone, 0, {CoreChoice::kListed, {3, 0, 9}}), ElementsAre(2, 0, 3));
  EXPECT_THAT([&] { chosen_on(phone, 0, {CoreChoice::kListed, {9}}); }, nopal::testing::fails_with("only 0, 1, 2, 3"));
}
#endif

std::optional<double> quota_given(const std::map<std::string, std::string>& files) {
  const nopal::testing::TempFolder root;
  for (const auto& [name, text] : files) {
    make_folders((root / name).parent_path());
    write_file_atomically(root / name, text);
  }
  return cgroup_quota(root.path());
}

TEST(Cgroups, TheTightestQuotaOnThePathCounts) {
  EXPECT_EQ(quota_given({{"proc/self/cgroup", "0::/a/b/c\n"},
                         {"sys/fs/cgroup/a/cpu.max", "150000 100000\n"},
                         {"sys/fs/cgroup/a/b/cpu.max", "400000 100000\n"},
                         {"sys/fs/cgroup/a/b/c/cpu.max", "max 100000\n"}}),
            1.5);
}

TEST(Cgroups, ReadsVersionOne) {
  std::map<std::string, std::string> files{{"proc/self/cgroup", "5:cpuset:/x\n4:cpu,cpuacct:/unmounted\n"},
                                           {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"},
                                           {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n"}};
  EXPECT_EQ(quota_given(files), 2);
  files["sys/fs/cgroup/cpu/cpu.cfs_quota_us"] = "-1\n";
  EXPECT_EQ(quota_given(files), std::nullopt);
  EXPECT_EQ(quota_given({}), std::nullopt);
}

}  // namespace
}  // namespace nopal::host
