// What ABI 1.1 gives a device with its own memory and compiler.
#include <thread>

#include "support/reporter.h"
#include "tests/host/rig.h"

namespace nopal::host {
namespace {

class Device : public Rig {
 protected:
  Device() {
    add_puppet("cpu", {{"kind", "cpu"}});
    add_puppet("npu");
    pin("0-3", "npu");
  }

  BackendOptions& options() { return settings.backend_options["npu"]; }

  // Compiles the toy into a file, as `nopal compile` does.
  Path compile_ahead() {
    const auto writer = std::make_shared<ArtifactWriter>(folder / "toy.compiled");
    const Runtime recording(start(), {}, writer);
    const Conversation talk(recording, toy);
    writer->commit();
    return folder / "toy.compiled";
  }
};

// It is cancelled from the moment that it has been shown some progress.
struct Impatient : Reporter {
  void progress(std::string_view name, double done, double /*total*/) override {
    stage = name;
    has_seen_progress = has_seen_progress || done >= least;
  }
  bool cancelled() const override { return has_seen_progress; }

  double least = 0;
  std::string stage;
  bool has_seen_progress = false;
  CurrentReporter current{*this};
};

TEST_F(Device, EdgesAndEveryKindOfStateLieInItsMemory) {
  const Toy::Shape shape{.states = {NPL_STATE_APPENDED, NPL_STATE_RING, NPL_STATE_FIXED, NPL_STATE_APPENDED}};
  toy = Toy(shape);
  options()["shares_memory"] = "true";
  Conversation talk(start(), toy);
  EXPECT_EQ(talk.answer(), expected_answer(shape));
  talk.executor.trim();
  talk.state.clear();
  EXPECT_EQ(talk.answer(), expected_answer(shape));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Device, HearsOfEachRewindOfWhatItRanAndOfTheEnd) {
  options()["tell"] = "truncate";
  pin("all", "cpu", Phase::kDecode);
  {
    Conversation talk(start(), toy);
    talk.answer();
    talk.state.rewind(6);  // the CPU ran these
    talk.state.rewind(3);
    talk.step(Phase::kPrefill, {1, 2});
    talk.state.clear();
    talk.step(Phase::kPrefill, {1, 2});
  }
  runtime.reset();
  EXPECT_THAT(warnings, ElementsAre("npu: truncate 3", "npu: truncate 0", "npu: truncate 0"));
}

TEST_F(Device, HearsOfAStepThatDidNotCount) {
  options().insert({{"tell", "truncate"}, {"fault", "fail"}, {"good_runs", "1"}});
  Conversation(start(), toy).answer();
  runtime.reset();
  EXPECT_THAT(warnings, Contains("npu: truncate 5"));
}

TEST_F(Device, ASpanKnowsItsPhasesAndEndsAtTheSizeLimit) {
  options().insert({{"tell", "span"}, {"op_bytes", "1"}, {"max_span_bytes", std::to_string(2 * Toy::kLayerOps)}});
  pin("3", "cpu", Phase::kDecode);
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  EXPECT_THAT(warnings,
              ElementsAre("npu: span 0 to 1 prefill decode", "npu: span 2 to 3 prefill", "npu: span 2 to 2 decode"));
}

TEST_F(Device, IsToldTheGoal) {
  options()["tell"] = "goal";
  start();
  EXPECT_THAT(warnings, ElementsAre("npu: goal latency"));
  settings.goal = Goal::kEnergy;
  start();
  EXPECT_THAT(warnings, ElementsAre("npu: goal energy"));
}

TEST_F(Device, ACancelStopsACompileWhetherOrNotThePluginListens) {
  options()["compile_ms"] = "3000";
  for (const bool listens : {true, false}) {
    options()["reports_progress"] = listens ? "true" : "";
    start();
    Impatient caller;
    caller.least = listens ? 1e-4 : 0;
    EXPECT_THAT([&] { Conversation(*runtime, toy); }, fails_with("cancelled"));
    EXPECT_EQ(caller.stage, "compiling for npu");
    EXPECT_EQ(std::ranges::count(warnings, "npu: stopped"), listens);
    const Backend& npu = *runtime->find("npu");
    EXPECT_EQ(npu.has_abandoned_call(), !listens);
    while (npu.has_abandoned_call()) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    EXPECT_FALSE(npu.has_hung());
  }
}

TEST_F(Device, ProgressPutsOffTheDeadline) {
  options().insert({{"compile_ms", "1200"}, {"reports_progress", "true"}});
  settings.compile_timeout = std::chrono::milliseconds(600);
  EXPECT_EQ(initials(Conversation(start(), toy).program, Phase::kPrefill), "cnnnnc");
}

TEST_F(Device, AnotherContextCompilesOnlyWhatItAffects) {
  options().insert({{"cache", "use"}, {"max_context", "512"}});
  pin("head", "npu");
  pin("3", "cpu");
  const auto compile = [&](std::uint32_t context) {
    toy.limits.context = context;
    const Conversation talk(start(), toy);
    return warnings;
  };
  EXPECT_THAT(compile(100), ElementsAre("npu: built", "npu: built"));
  EXPECT_THAT(compile(300), ElementsAre("npu: loaded", "npu: loaded"));
  options().erase("max_context");
  compile(100);
  EXPECT_THAT(compile(300), ElementsAre("npu: built", "npu: loaded"));
}

TEST_F(Device, WhatWasCompiledAheadPlacesItselfOnAnotherMachine) {
  options().insert({{"cache", "use"}, {"target", "chip 7"}, {"kind", "emulator"}});
  pin("3", "cpu", Phase::kDecode);
  settings.compiled = {compile_ahead()};
  write_file_atomically(folder / "plugins/npu.so", read_file(folder / "plugins/npu.so") + "another build");
  options().erase("kind");
  settings.pins.clear();
  settings.cache_folder.clear();
  settings.measure = true;
  Conversation talk(start(), toy);
  EXPECT_EQ(initials(talk.program, Phase::kPrefill) + initials(talk.program, Phase::kDecode), "cnnnnccnnncc");
  EXPECT_EQ(talk.program.placement(Phase::kPrefill).layers[1].reason, "compiled ahead");
  EXPECT_EQ(talk.answer(), expected_answer());
  EXPECT_THAT(warnings, ElementsAre("npu: loaded", "npu: loaded"));
}

TEST_F(Device, AFileForAnotherChipOrModelSaysSo) {
  options().insert({{"cache", "use"}, {"target", "chip 7"}});
  settings.compiled = {compile_ahead()};
  toy = Toy({.seed = 2});
  Conversation(start(), toy).answer();
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("npu compiles layers 0 to 3 now"), "npu: built"));
  options()["target"] = "chip 8";
  start();
  EXPECT_THAT(warnings,
              ElementsAre(HasSubstr("compiled by npu version 1 for chip 7, and this is version 1 for chip 8")));
}

TEST_F(Device, ADamagedFileIsNeverLoaded) {
  options().insert({{"cache", "use"}, {"target", "chip 7"}});
  const Path path = compile_ahead();
  const std::string whole = read_file(path);
  settings.compiled = {path};
  for (std::size_t size = 0; size < whole.size(); size += 8) {
    write_file_atomically(path, whole.substr(0, size));
    EXPECT_THAT([&] { start(); }, fails_with(size < 64 ? "was not made by `nopal compile`" : "damaged or cut short"));
  }
  std::string flipped = whole;
  flipped.at(whole.find("a compiled graph")) ^= 1;
  write_file_atomically(path, flipped);
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("damaged"), HasSubstr("compiles layers"), "npu: built"));
}

TEST_F(Device, AFileWithAHugeListOfTargetsIsRefused) {
  ArtifactWriter writer(folder / "huge.compiled");
  writer.add_program({"npu", std::string(64 << 10, 'x')}, 1, {});
  writer.commit();
  EXPECT_THAT([&] { return Artifact(folder / "huge.compiled").targets().size(); }, fails_with("64 KiB of targets"));
}

}  // namespace
}  // namespace nopal::host
