#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/host/rig.h"

namespace nopal::host {
namespace {

// These fork, so they have the suffix that GoogleTest runs first, before other tests leave hung threads behind.
class QuarantineDeathTest : public Rig {
 protected:
  QuarantineDeathTest() { add_puppet("npu"); }

  // Returns the signal that ends a process which does `work`, or its exit status negated.
  static int fate_of(const std::function<void()>& work) {
    const pid_t child = fork();
    if (child == 0) {
      const rlimit no_core_file{0, 0};
      setrlimit(RLIMIT_CORE, &no_core_file);
      work();
      _exit(0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? WTERMSIG(status) : -WEXITSTATUS(status);
  }

  int fate_with(const std::string& fault) {
    runtime.reset();
    settings.backend_options["npu"]["fault"] = fault;
    const int fate = fate_of([&] { Conversation(start(), toy).answer(); });
    settings.backend_options["npu"].clear();
    return fate;
  }

  bool is_quarantined() { return start().find("npu") == nullptr; }
};

TEST_F(QuarantineDeathTest, ACrashKeepsThePluginOutUntilItIsLifted) {
  settings.threads = 2;
  for (const auto& [fault, signal] :
       {std::pair("crash", SIGSEGV), {"abort", SIGABRT}, {"crash_in_task", SIGSEGV}, {"crash_opening", SIGSEGV}}) {
    EXPECT_EQ(fate_with(fault), signal);
    EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
    EXPECT_THAT(warnings, ElementsAre(::testing::AllOf(HasSubstr("npu plugin is skipped: it is in quarantine"),
                                                       HasSubstr("`nopal backends --retry`"))))
        << fault;
    settings.retry_plugins = true;
    EXPECT_FALSE(is_quarantined());
    settings.retry_plugins = false;
  }
}

TEST_F(QuarantineDeathTest, UpdatingThePluginLiftsIt) {
  fate_with("crash");
  EXPECT_TRUE(is_quarantined());
  rebuild("npu");
  EXPECT_FALSE(is_quarantined());
}

TEST_F(QuarantineDeathTest, ACrashOnAnotherThreadCountsTheSecondTime) {
  EXPECT_EQ(fate_with("crash_on_own_thread"), SIGSEGV);
  EXPECT_FALSE(is_quarantined());
  EXPECT_EQ(fate_with("crash_on_own_thread"), SIGSEGV);
  EXPECT_TRUE(is_quarantined());
}

TEST_F(QuarantineDeathTest, NeitherAKillNorTheAppsOwnCrashCounts) {
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(fate_with("get_killed"), SIGKILL);
    EXPECT_EQ(fate_of([&] {
                Conversation(start(), toy).answer();
                std::abort();
              }),
              SIGABRT);
  }
  EXPECT_FALSE(is_quarantined());
}

TEST_F(QuarantineDeathTest, AFaultSignalFromAnotherProcessIsAKill) {
  const Path mark = folder / "mark";
  EXPECT_EQ(fate_of([&] {
              const CrashWatch watch(mark, "npu");
              const CrashWatch::Call call(&watch);
              const pid_t target = getpid();
              fate_of([&] { kill(target, SIGABRT); });
            }),
            SIGABRT);
  EXPECT_FALSE(quarantined_plugin(mark));
}

TEST_F(QuarantineDeathTest, TheAppsHandlerStillRunsAndIsPutBack) {
  const auto handler = +[](int) { _exit(42); };
  const auto before = std::signal(SIGSEGV, handler);
  EXPECT_EQ(fate_with("crash"), -42);
  EXPECT_TRUE(is_quarantined());
  runtime.reset();
  EXPECT_EQ(std::signal(SIGSEGV, before), handler);
}

}  // namespace
}  // namespace nopal::host
