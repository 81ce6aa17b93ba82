#include "host/placement/measure.h"
#include "tests/host/rig.h"

namespace nopal::host {
namespace {

constexpr Phase kPrefill = Phase::kPrefill, kDecode = Phase::kDecode;

class Placing : public Rig {
 protected:
  Placing() { add_puppet("cpu", {{"kind", "cpu"}}); }

  // The initials of the backends: prefill's, a space, decode's.
  std::string plan() {
    const Program program(start(), toy.graph, {toy.logits}, toy.limits);
    for (const Phase phase : kPhases) {
      reasons[phase].clear();
      for (const LayerChoice& layer : program.placement(phase).layers) reasons[phase].push_back(layer.reason);
    }
    return initials(program, kPrefill) + " " + initials(program, kDecode);
  }

  void give_cpu_costs() { settings.backend_options["cpu"]["token_seconds"] = "0.001"; }

  ByPhase<std::vector<std::string>> reasons;
};

TEST_F(Placing, FastButCostlyToEnterGetsPrefillOnly) {
  give_cpu_costs();
  add_puppet("npu", {{"token_seconds", "0.0001"}, {"launch_seconds", "0.1"}});
  EXPECT_EQ(plan(), "nnnnnn cccccc");
  EXPECT_EQ(reasons.prefill[1],
            "cheapest by 101 ms: 11.2 ms (its own estimate) against 112 ms (its own estimate) on cpu");
  EXPECT_THAT(reasons.decode[1], HasSubstr("but launching it and moving data cost 100 ms"));
}

TEST_F(Placing, UniformlySlowerGetsNothing) {
  add_puppet("npu", {{"token_seconds", "0.002"}});
  EXPECT_EQ(plan(), "cccccc cccccc");
  give_cpu_costs();
  EXPECT_EQ(plan(), "cccccc cccccc");
}

TEST_F(Placing, AnAcceleratorOfWhichNothingIsKnownGetsNothing) {
  add_puppet("npu");
  settings.goal = Goal::kEnergy;
  EXPECT_EQ(plan(), "cccccc cccccc");
  EXPECT_THAT(reasons.prefill, Each(HasSubstr("npu is not measured")));
}

TEST_F(Placing, AnEncoderIsPlannedAsPrefillInBothPhases) {
  give_cpu_costs();
  add_puppet("npu", {{"op_seconds", "0.002"}});
  toy = Toy({.prefix = "encoder."});
  EXPECT_EQ(plan(), "nnnnnn cnnnnc");
}

TEST_F(Placing, EnergyPrefersAnAcceleratorUnlessItIsMuchSlower) {
  give_cpu_costs();
  settings.goal = Goal::kEnergy;
  add_puppet("npu", {{"token_seconds", "0.002"}});
  EXPECT_EQ(plan(), "nnnnnn nnnnnn");
  EXPECT_THAT(reasons.decode[1], HasSubstr("saves energy"));
  settings.backend_options["npu"]["token_seconds"] = "0.01";
  EXPECT_EQ(plan(), "cccccc cccccc");
}

TEST_F(Placing, ALayerSplitsOnlyWhereThatPaysOrIsPinned) {
  add_puppet("npu", {{"declines", "rope"}});
  EXPECT_EQ(plan().substr(1, 4), "cccc");
  EXPECT_THAT(reasons.prefill[1], HasSubstr("npu declined rope: not in the script"));
  pin("1", "npu");
  EXPECT_EQ(plan().substr(1, 4), "cncc");
  EXPECT_THAT(reasons.prefill[2], HasSubstr("pinned; shared with cpu"));

  settings.pins.clear();
  give_cpu_costs();
  settings.backend_options["npu"].insert({{"token_seconds", "0.0001"}, {"launch_seconds", "0.02"}});
  EXPECT_EQ(plan(), "nnnnnn cccccc");
}

TEST_F(Placing, PreferBreaksTiesAndDenyRemoves) {
  give_cpu_costs();
  add_puppet("a", {{"op_seconds", "0.002"}});
  add_puppet("b", {{"op_seconds", "0.002"}});
  EXPECT_EQ(plan(), "aaaaaa cccccc");
  settings.prefer = {"b"};
  EXPECT_EQ(plan(), "bbbbbb cccccc");
  settings.deny = {"b"};
  EXPECT_EQ(plan(), "aaaaaa cccccc");
}

TEST_F(Placing, TheLastResortGetsOnlyWhatNothingElseTakes) {
  settings.prefer = {"reference"};
  settings.backend_options["cpu"].insert({{"op_seconds", "1"}, {"declines", "embed"}});
  EXPECT_EQ(plan(), "rccccc rccccc");
  add_puppet("npu", {{"op_seconds", "100"}});
  EXPECT_EQ(plan(), "nccccc nccccc");
}

TEST_F(Placing, AnEmulatorOrAnUnknownKindGetsOnlyWhatIsPinned) {
  add_puppet("emulator", {{"kind", "emulator"}, {"op_seconds", "1e-9"}});
  add_puppet("unknown", {{"kind", "of a later ABI"}, {"op_seconds", "1e-9"}});
  EXPECT_EQ(plan(), "cccccc cccccc");
  pin("0-2, head", "emulator");
  pin("1", "unknown", kDecode);
  EXPECT_EQ(plan(), "ceeece ceuece");
}

TEST_F(Placing, AskingForABackendOverridesPinsAndCosts) {
  add_puppet("npu");
  pin("0", "npu");
  settings.backend = "reference";
  EXPECT_EQ(plan(), "rrrrrr rrrrrr");
  settings.backend = "refrence";
  EXPECT_THAT([&] { plan(); }, fails_with("did you mean \"reference\"?"));
}

TEST_F(Placing, CpuOnlyIgnoresPinsAndDoesNotOpenAKnownAccelerator) {
  add_puppet("npu", {{"tell", "open"}});
  pin("0", "npu");
  settings.backend = "npu";
  settings.fallback = false;
  settings.cpu_only = true;
  EXPECT_EQ(plan(), "cccccc cccccc");
  EXPECT_EQ(plan(), "cccccc cccccc");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Placing, StaysWithinAMemoryBudget) {
  give_cpu_costs();
  add_puppet("npu", {{"op_bytes", "1000000"}, {"op_seconds", "0.002"}});
  settings.backend_policies["npu"].memory_bytes = 2 * Toy::kLayerOps * 1'000'000;
  EXPECT_EQ(std::ranges::count(plan(), 'n'), 2);
  EXPECT_THAT(reasons.prefill, Contains("the 14 MB of npu are taken"));
}

TEST_F(Placing, CountsWeightsTwiceUnlessThePhasesShareASpan) {
  add_puppet("npu", {{"op_bytes", "1"}, {"op_seconds", "1"}, {"tell", "compile"}});
  settings.backend_policies["npu"].memory_bytes = 2 * Toy::kLayerOps;
  pin("0-1", "npu");
  pin("3", "reference", kDecode);
  EXPECT_EQ(plan(), "cnnccc cnncrc");
  EXPECT_THAT(warnings, ElementsAre("npu: compile"));

  settings.pins.clear();
  pin("0-1", "npu", kPrefill);
  pin("3", "npu", kDecode);
  EXPECT_EQ(std::ranges::count(plan(), 'n'), 2);
  EXPECT_THAT(warnings, Contains(HasSubstr("of npu are taken")));
}

TEST_F(Placing, APinThatCannotBeKeptWarnsOnceOrFails) {
  add_puppet("npu", {{"declines", "all"}});
  for (const auto& [backend, why] : {std::pair("npu", "npu declined 7 of 7 ops"), {"npv", "did you mean \"npu\"?"}}) {
    settings.pins.clear();
    pin("0-3", backend);
    settings.fallback = true;
    EXPECT_EQ(plan(), "cccccc cccccc");
    EXPECT_THAT(warnings, ElementsAre(HasSubstr(why)));
    EXPECT_THAT(reasons.decode[1], HasSubstr(why));
    settings.fallback = false;
    EXPECT_THAT([&] { plan(); }, fails_with(why));
  }
}

TEST_F(Placing, WarnsOfAPinPastTheLastLayer) {
  pin("encoder", "cpu");
  pin("7-9", "cpu");
  plan();
  EXPECT_THAT(warnings, ElementsAre("the pin to cpu matches no layer: the model's last is 3"));
}

TEST_F(Placing, SaysWhyTheLastResortIsRunningTheModel) {
  settings.backend_options["cpu"]["fault"] = "no_hardware";
  const Program program(start(), toy.graph, {toy.logits}, toy.limits);
  warn_if_slow(*runtime, program.ops(), program.placement(kDecode));
  EXPECT_THAT(warnings.back(),
              HasSubstr("because no vector CPU plugin was found that can run here; cpu is unavailable"));
}

TEST_F(Placing, StateBecomesHalfPrecisionOnlyInTheLayersThatNeedIt) {
  toy = Toy({.state_type = NPL_I8});
  add_puppet("npu", {{"half_state_only", "true"}, {"op_seconds", "1"}});
  pin("1-2", "npu", kPrefill);
  Conversation talk(start(), toy);
  EXPECT_EQ(initials(talk.program, kPrefill), "ccnncc");
  std::vector<std::uint32_t> types;
  std::ranges::transform(toy.graph.states(), std::back_inserter(types), &npl_state::type);
  EXPECT_THAT(types, ElementsAre(NPL_I8, NPL_F16, NPL_F16, NPL_I8));
  EXPECT_EQ(std::ranges::count(talk.program.placement(kPrefill).backend_of_op, runtime->find("npu")),
            2 * Toy::kLayerOps);
  EXPECT_THAT(talk.answer(), ::testing::Pointwise(::testing::FloatNear(0.2F), expected_answer()));
}

// These puppets sleep, so their times differ by far more than a busy machine's noise.
class Measuring : public Placing {
 protected:
  Measuring() {
    settings.measure = true;
    settings.backend_options["cpu"]["token_us"] = "300";
  }
};

TEST_F(Measuring, AFastAcceleratorGetsWorkAndASlowOneNoneWhateverTheyClaim) {
  add_puppet("npu", {{"op_seconds", "100"}, {"tell", "compile"}});
  EXPECT_EQ(plan().substr(1, 4), "nnnn");
  EXPECT_THAT(reasons.prefill[1], HasSubstr("(measured)"));
  const std::size_t first_compiles = warnings.size();
  plan();
  EXPECT_EQ(warnings.size(), first_compiles - 4);  // the launch, and three kinds of layer

  settings.backend_options["npu"] = {{"op_seconds", "1e-9"}, {"token_us", "3000"}, {"tell", "compile"}};
  EXPECT_EQ(plan(), "cccccc cccccc");
  EXPECT_EQ(warnings.size(), 2);  // the launch, and the layer that it lost
}

TEST_F(Measuring, NothingIsTimedWhereEveryLayerIsPinned) {
  add_puppet("npu", {{"tell", "compile"}});
  pin("all", "npu");
  plan();
  EXPECT_EQ(warnings.size(), 1);
}

TEST_F(Measuring, WithoutACacheARuntimeStillMeasuresOnce) {
  add_puppet("npu", {{"token_us", "3000"}, {"tell", "compile"}});
  settings.cache_folder.clear();
  plan();
  const Program second(*runtime, toy.graph, {toy.logits}, toy.limits);
  EXPECT_EQ(warnings.size(), 2);
}

TEST(Measurements, AreFoundOnlyForTheSameNumberOfLayers) {
  Measurements measurements({}, {});
  measurements.keep(7, {0, std::vector<LayerTimes>(2)});
  EXPECT_TRUE(measurements.find(7, 2));
  EXPECT_FALSE(measurements.find(7, 3));
}

TEST_F(Measuring, AShortPromptStaysOnTheCpuWhereTheDevicePadsIt) {
  add_puppet("npu", {{"token_us", "130"}, {"max_tokens", "16"}});
  for (const std::size_t tokens : {2, 16}) {
    Conversation talk(start(), toy);
    EXPECT_EQ(initials(talk.program, kPrefill).substr(1, 4), "nnnn");
    talk.step(kPrefill, Ids(tokens, 1));
    EXPECT_EQ(std::ranges::count(talk.backends_used(), "npu"), tokens == 16);
    EXPECT_THAT(warnings, IsEmpty());
  }
}

TEST_F(Measuring, APrefillThatWouldSlowDecodeByMoreThanItGainsIsNotMoved) {
  add_puppet("npu", {{"half_state_only", "true"}, {"token_us", "130"}, {"max_tokens", "16"}});
  toy = Toy({.state_type = NPL_I8});
  EXPECT_EQ(plan().substr(1, 4), "nnnn");
  settings.backend_options["cpu"]["half_state_us"] = "20000";
  toy = Toy({.state_type = NPL_I8});
  EXPECT_EQ(plan().substr(1, 4), "cccc");
  EXPECT_THAT(reasons.prefill[2], HasSubstr("for a half-precision cache in decode"));
}

TEST_F(Measuring, ADeviceThatHangsInItsTrialIsLeftOut) {
  add_puppet("npu", {{"fault", "hang"}});
  settings.run_timeout = std::chrono::milliseconds(300);
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("which hung")));
}

TEST_F(Placing, MeasurementsOverrideClaimsAndAreRemembered) {
  toy = Toy({.states = {NPL_STATE_APPENDED, NPL_STATE_RING, NPL_STATE_FIXED, NPL_STATE_READ_ONLY}});
  add_puppet("npu", {{"op_seconds", "1e-9"}, {"sleep_us", "5000"}});
  EXPECT_EQ(plan(), "nnnnnn nnnnnn");
  Reporter silent;
  measure(*runtime, toy.graph.ops(), {&toy.logits, 1}, toy.limits, silent);
  EXPECT_EQ(plan().substr(7), "cccccc");
  // Beside the launch, a layer this small can measure the same on both.
  EXPECT_THAT(reasons.decode, Each(::testing::AnyOf(HasSubstr("(measured)"), HasSubstr("ties with"))));
  EXPECT_THAT(reasons.decode, ::testing::Contains(HasSubstr("(measured)")));

  settings.backend_options["npu"]["chip"] = "another";
  plan();
  EXPECT_THAT(reasons.decode[1], HasSubstr("(its own estimate)"));
  settings.cache_folder.clear();
  EXPECT_THAT([&] { measure(start(), toy.graph.ops(), {&toy.logits, 1}, toy.limits, silent); },
              fails_with("cannot keep the measurements"));
}

}  // namespace
}  // namespace nopal::host
