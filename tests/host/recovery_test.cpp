#include <thread>

#include "support/stopwatch.h"
#include "tests/host/rig.h"

namespace nopal::host {
namespace {

class Recovery : public Rig {
 protected:
  Recovery() {
    add_puppet("cpu", {{"kind", "cpu"}});
    add_puppet("npu", {{"op_seconds", "1"}});
    pin("1-2", "npu");
  }

  void set_fault(const std::string& fault, int good_runs = 0) {
    if (fault.starts_with("hang") || fault == "wake_late")
      settings.run_timeout = settings.compile_timeout = std::chrono::milliseconds(300);
    settings.backend_options["npu"]["fault"] = fault;
    settings.backend_options["npu"]["good_runs"] = std::to_string(good_runs);
  }
};

struct Fault {
  const char* name;
  int good_runs;
  const char* report;
};

class Faults : public Recovery, public ::testing::WithParamInterface<Fault> {};

TEST_P(Faults, TheAnswerGoesOnAndTheFaultIsReported) {
  set_fault(GetParam().name, GetParam().good_runs);
  Conversation talk(start(), toy);
  EXPECT_EQ(talk.answer(), expected_answer());
  EXPECT_EQ(std::ranges::count(talk.backends_used(), "npu"), GetParam().good_runs > 0);
  ASSERT_EQ(talk.program.exclusions().size(), 1);
  EXPECT_THAT(talk.program.exclusions()[0].reason, HasSubstr(GetParam().report));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr(GetParam().report)));
  EXPECT_EQ(initials(talk.program, Phase::kDecode), "cccccc");
  EXPECT_THAT(talk.program.placement(Phase::kDecode).layers[2].reason, HasSubstr(GetParam().report));
}

TEST_P(Faults, WithoutFallbackItIsAnError) {
  set_fault(GetParam().name, GetParam().good_runs);
  settings.fallback = false;
  EXPECT_THAT([&] { Conversation(start(), toy).answer(); }, fails_with(GetParam().report));
}

INSTANTIATE_TEST_SUITE_P(Recovery, Faults,
                         ::testing::Values(Fault{"fail_compiling", 0, "failed to compile: the graph is too deep"},
                                           Fault{"lose_device", 2, "lost its device: the chip was reset"},
                                           Fault{"hang", 1, "hung: a call did not return in 0.3 s"},
                                           Fault{"hang_in_task", 1, "hung"}, Fault{"hang_compiling", 0, "hung"},
                                           Fault{"nan", 0, "returned NaN"}, Fault{"nan", 3, "returned NaN"},
                                           Fault{"wrong", 0, "30.0% off the CPU's"},
                                           Fault{"wrong", 1, "30.0% off the CPU's"},
                                           Fault{"wrong_state", 0, "the state of layer 1"}));

TEST_F(Recovery, AHangIsRememberedUntilItIsRetried) {
  set_fault("hang");
  Conversation(start(), toy).answer();
  Toy other_model({.seed = 2});
  EXPECT_EQ(initials(Conversation(start(), other_model).program, Phase::kPrefill), "cccccc");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("which earlier hung")));
  settings.retry_plugins = true;
  EXPECT_EQ(initials(Conversation(start(), toy).program, Phase::kPrefill), "ccnncc");
}

TEST_F(Recovery, ACallThatWakesAfterItWasAbandonedHarmsNothing) {
  const Toy::Shape shape{.states = {NPL_STATE_APPENDED, NPL_STATE_APPENDED, NPL_STATE_RING, NPL_STATE_FIXED}};
  pin("3", "npu");
  set_fault("wake_late");
  toy = Toy(shape);
  Conversation talk(start(), toy);
  Floats answer = talk.step(Phase::kPrefill, {3, 1, 4, 1, 5});
  const Backend& npu = *runtime->find("npu");
  EXPECT_TRUE(npu.has_hung());
  while (npu.has_abandoned_call()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_THAT(warnings, Contains("npu: woke"));
  for (const std::int32_t id : {9, 2, 6})
    std::ranges::copy(talk.step(Phase::kDecode, {id}), std::back_inserter(answer));
  EXPECT_EQ(answer, expected_answer(shape));
}

TEST_F(Recovery, AnAbandonedCallMayOutliveItsModelAndItsRuntime) {
  set_fault("wake_late");
  {
    Toy brief;
    EXPECT_EQ(Conversation(start(), brief).answer(), expected_answer());
  }
  const Backend& npu = *runtime->find("npu");
  const bool is_out = npu.has_abandoned_call();
  if (!is_out) GTEST_SKIP() << "the machine is so busy that the call has returned already";
  runtime.reset();
  while (npu.has_abandoned_call()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_THAT(warnings, Not(Contains("npu: woke")));
}

TEST_F(Recovery, OneFailedRunMovesOnlyItsOwnRequest) {
  for (const char* fault : {"fail", "throw"}) {
    set_fault(fault, 1);
    settings.backend_options["npu"]["bad_runs"] = "1";
    Conversation talk(start(), toy);
    EXPECT_EQ(talk.answer(), expected_answer());
    ASSERT_EQ(talk.executor.setbacks().size(), 1);
    EXPECT_THAT(warnings, ElementsAre(HasSubstr("this request goes on without the npu backend, which failed to run")));
    EXPECT_THAT(talk.program.exclusions(), IsEmpty());
    EXPECT_FALSE(talk.program.backoff(*runtime->find("npu")).is_paused_for(this));

    talk.executor.begin_request();
    talk.step(Phase::kDecode, {1});
    EXPECT_THAT(talk.backends_used(), ElementsAre("cpu", "npu"));
  }
}

TEST_F(Recovery, RepeatedFailuresPauseTheDeviceForAllAndThenItIsBack) {
  set_fault("fail");
  settings.backend_options["npu"]["bad_runs"] = "2";
  Conversation talk(start(), toy);
  const auto uses_npu = [&] {
    talk.executor.begin_request();
    talk.state.clear();
    talk.step(Phase::kDecode, {1});
    return std::ranges::count(talk.backends_used(), "npu") > 0;
  };
  EXPECT_FALSE(uses_npu());
  const Stopwatch since_failure;
  EXPECT_FALSE(uses_npu());
  while (!uses_npu() && since_failure.seconds() < 30) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_GE(since_failure.seconds(), 2);
  EXPECT_TRUE(uses_npu());
}

TEST_F(Recovery, ABusyDeviceIsAskedAgainAndThenLeftForNow) {
  set_fault("busy");
  settings.backend_options["npu"]["bad_runs"] = "1";
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  EXPECT_THAT(warnings, IsEmpty());
  settings.backend_options["npu"]["bad_runs"] = "1e9";
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("which was busy: the camera has the chip")));
}

TEST_F(Recovery, ADeviceThatIsOutOfMemoryGetsFewerLayers) {
  pin("0-3", "npu");
  settings.backend_options["npu"].insert({{"op_bytes", "1000"}, {"real_ops", std::to_string(2 * Toy::kLayerOps)}});
  {
    Conversation talk(start(), toy);
    EXPECT_EQ(std::ranges::count(initials(talk.program, Phase::kPrefill), 'n'), 2);
    EXPECT_EQ(talk.answer(), expected_answer());
    EXPECT_THAT(warnings, Contains(HasSubstr("the chip is full; it now gets at most")));
  }
  set_fault("out_of_memory", 1);
  settings.backend_options["npu"]["bad_runs"] = "1";
  Conversation talk(start(), toy);
  EXPECT_EQ(talk.answer(), expected_answer());
  EXPECT_EQ(std::ranges::count(initials(talk.program, Phase::kDecode), 'n'), 1);
}

TEST_F(Recovery, AStepThatFailsLeavesTheStateAsItWas) {
  set_fault("lose_device", 1);
  settings.fallback = false;
  Conversation talk(start(), toy);
  talk.step(Phase::kPrefill, {1, 2});
  EXPECT_THAT([&] { talk.step(Phase::kDecode, {3}); }, fails_with("lost its device"));
  EXPECT_EQ(talk.state.position(), 2);
}

TEST_F(Recovery, ALaterProgramAvoidsALostDevice) {
  set_fault("lose_device");
  Conversation(start(), toy).answer();
  EXPECT_EQ(initials(Conversation(*runtime, toy).program, Phase::kPrefill), "cccccc");
}

TEST_F(Recovery, ExecutorsThatShareAProgramAllRecover) {
  set_fault("lose_device", 20);
  const Floats expected = expected_answer();
  const Program program(start(), toy.graph, {toy.logits}, toy.limits);
  const auto converse = [&] {
    Executor executor(program);
    for (int round = 0; round < 20; ++round) {
      SequenceState state(toy.graph, toy.limits);
      const Ids ids{3, 1, 4, 1, 5};
      Floats logits(Toy::kWidth);
      executor.run(Phase::kPrefill, std::array{Step{&state, 5, 1}}, std::array<const void*, 1>{ids.data()},
                   std::array<void*, 1>{logits.data()});
      EXPECT_EQ(logits, Floats(expected.begin(), expected.begin() + Toy::kWidth));
    }
  };
  std::array threads{std::thread(converse), std::thread(converse), std::thread(converse)};
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(program.exclusions().size(), 1);
}

TEST_F(Recovery, AFailedBackendLeavesTheStateTypeAlone) {
  toy = Toy({.state_type = NPL_I8});
  set_fault("fail_compiling");
  settings.backend_options["npu"]["half_state_only"] = "true";
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer({.state_type = NPL_I8}));
}

TEST_F(Recovery, AGoodBackendIsCheckedOnceAPhaseAndKeepsItsOwnResults) {
  set_fault("imprecise");
  settings.backend_options["cpu"]["tell"] = "run";
  std::vector<Floats> answers;
  for (const int checks : {2, 0}) {
    Conversation talk(start(), toy);
    answers.push_back(talk.answer());
    EXPECT_EQ(warnings.size(), 4 * 2 + checks);  // four steps, with a span on each side of the accelerator
    EXPECT_THAT(talk.program.exclusions(), IsEmpty());
  }
  EXPECT_EQ(answers[0], answers[1]);
}

TEST_F(Recovery, AWrongBackendStaysOutUntilItIsRetried) {
  set_fault("wrong");
  Conversation(start(), toy).answer();
  EXPECT_EQ(initials(Conversation(start(), toy).program, Phase::kPrefill), "cccccc");
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("nopal backends --retry")));

  Toy other_model({.seed = 2});
  EXPECT_EQ(initials(Conversation(start(), other_model).program, Phase::kPrefill), "ccnncc");
  settings.retry_plugins = true;
  EXPECT_EQ(initials(Conversation(start(), toy).program, Phase::kPrefill), "ccnncc");
}

TEST_F(Recovery, TheCheckCanBeTurnedOffAndOn) {
  set_fault("wrong");
  settings.backend_policies["npu"].verify = false;
  EXPECT_NE(Conversation(start(), toy).answer(), expected_answer());
  settings.backend_options["npu"]["kind"] = "cpu";
  settings.backend_policies["npu"].verify = true;
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
}

TEST_F(Recovery, FailsWithEveryReasonWhenNothingIsLeft) {
  settings.deny = {"reference", "cpu"};
  set_fault("fail_compiling");
  EXPECT_THAT([&] { Conversation(start(), toy); },
              fails_with("no backend can run layer embedding; npu failed to compile"));
}

}  // namespace
}  // namespace nopal::host
