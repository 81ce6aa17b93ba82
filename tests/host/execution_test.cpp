#include "support/json.h"
#include "tests/host/rig.h"
#include "tests/support/allocations.h"

namespace nopal::host {
namespace {

using Execution = Rig;

const Toy::Shape kMixed{.states = {NPL_STATE_APPENDED, NPL_STATE_RING, NPL_STATE_FIXED, NPL_STATE_APPENDED}};

TEST_F(Execution, SpansAcrossBackendsGiveTheSameAnswer) {
  toy = Toy(kMixed);
  add_puppet("cpu", {{"kind", "cpu"}, {"declines", "pick"}});
  add_puppet("a", {{"declines", "rope,add"}});
  add_puppet("b", {{"declines", "store_kv,rms_norm"}});
  pin("0-2", "a", Phase::kPrefill);
  pin("3,head", "b", Phase::kPrefill);
  pin("0-2", "b", Phase::kDecode);
  Conversation talk(start(), toy);
  EXPECT_GT(talk.program.plan()->schedules.prefill.spans.size(), 10);
  EXPECT_EQ(talk.answer(), expected_answer(kMixed));
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Execution, ADecodeStepOnOneCpuIsOneCallOfOneProgram) {
  add_puppet("cpu", {{"kind", "cpu"}, {"tell", "run"}});
  Conversation talk(start(), toy);
  talk.step(Phase::kDecode, {1, 2, 3});
  EXPECT_THAT(warnings, ElementsAre("cpu: run"));
  const auto& schedules = talk.program.plan()->schedules;
  EXPECT_EQ(schedules.prefill.spans.at(0).compiled, schedules.decode.spans.at(0).compiled);
}

TEST_F(Execution, ARunAllocatesNothing) {
  add_puppet("npu", {{"declines", "rope"}});
  Conversation talk(start(), toy);
  talk.answer();  // the first run's check does allocate
  const Ids ids{1};
  Floats logits(Toy::kWidth);
  const std::size_t before = testing::allocations();
  for (int i = 0; i < 100; ++i) {
    talk.executor.run(Phase::kDecode, std::array{Step{&talk.state, 1, 1}}, std::array<const void*, 1>{ids.data()},
                      std::array<void*, 1>{logits.data()});
  }
  EXPECT_EQ(testing::allocations(), before);
  EXPECT_GT(before, 0);
}

TEST_F(Execution, SeveralSequencesGetWhatEachWouldAlone) {
  toy = Toy(kMixed);
  add_puppet("cpu", {{"kind", "cpu"}});
  add_puppet("single", {{"max_sequences", "1"}, {"op_seconds", "1"}});
  add_puppet("pairs", {{"max_tokens", "2"}, {"op_seconds", "1"}});
  pin("0,head", "pairs");
  pin("2-3", "single");
  start();
  Conversation a(*runtime, toy), b(*runtime, toy), c(*runtime, toy);
  Floats expected = a.step(Phase::kPrefill, {1, 2, 3});
  b.step(Phase::kPrefill, {4, 5});
  c.step(Phase::kPrefill, {9, 9});
  for (const std::int32_t id : {6, 7}) std::ranges::copy(c.step(Phase::kPrefill, {id}), std::back_inserter(expected));

  for (Conversation* talk : {&a, &b, &c}) talk->state.clear();
  c.step(Phase::kPrefill, {9, 9});
  const Ids ids{1, 2, 3, 4, 5, 6, 7};
  Floats logits(3 * Toy::kWidth);
  a.executor.run(Phase::kPrefill, std::array{Step{&a.state, 3, 1}, Step{&b.state, 2, 0}, Step{&c.state, 2, 2}},
                 std::array<const void*, 1>{ids.data()}, std::array<void*, 1>{logits.data()});
  EXPECT_EQ(logits, expected);
  EXPECT_EQ(c.state.position(), 4);
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Execution, AStepReachesABackendWithBucketsInPieces) {
  toy = Toy(kMixed);
  add_puppet("npu", {{"max_tokens", "2"}, {"max_context", "7"}});
  pin("all", "npu");
  Conversation talk(start(), toy);
  EXPECT_THAT(talk.program.placement(Phase::kPrefill).layers[3].reason,
              HasSubstr("causal_conv: its largest bucket is 2"));
  EXPECT_EQ(talk.answer(), expected_answer(kMixed));
  EXPECT_THAT(warnings,
              ElementsAre("this request goes on without the npu backend, which holds a context of only 7 tokens"));

  // Only that sequence has moved.
  talk.executor.begin_request();
  talk.state.clear();
  talk.step(Phase::kPrefill, {1, 2, 3});
  EXPECT_THAT(talk.backends_used(), Contains("npu"));
  EXPECT_THAT(talk.executor.setbacks(), IsEmpty());
}

TEST_F(Execution, ATapFeedsAProgramOverTheRestOfTheGraph) {
  add_puppet("npu", {{"declines", "rope"}});
  const kit::Tensor tap = toy.layer_outputs[1];
  const Program whole(start(), toy.graph.ops(), {tap, toy.logits}, toy.limits);
  const Program rest(*runtime, toy.graph.ops().subspan(1 + 2 * Toy::kLayerOps), {toy.logits}, toy.limits);
  ASSERT_THAT(rest.inputs(), ElementsAre(tap));

  const Ids ids{3, 1, 4, 1, 5};
  Floats tapped(ids.size() * Toy::kWidth), logits(Toy::kWidth), again(Toy::kWidth), expected = expected_answer();
  SequenceState first(toy.graph, toy.limits), second(toy.graph, toy.limits);
  Executor(whole).run(Phase::kPrefill, std::array{Step{&first, 5, 1}}, std::array<const void*, 1>{ids.data()},
                      std::array<void*, 2>{tapped.data(), logits.data()});
  Executor(rest).run(Phase::kPrefill, std::array{Step{&second, 5, 1}}, std::array<const void*, 1>{tapped.data()},
                     std::array<void*, 1>{again.data()});
  expected.resize(Toy::kWidth);
  EXPECT_EQ(logits, expected);
  EXPECT_EQ(again, expected);
}

TEST_F(Execution, AttentionShowsItsProbabilities) {
  kit::Graph graph;
  const kit::Tensor x = graph.input("x", NPL_F32, 4);
  const npl_state* cache = graph.state(NPL_STATE_APPENDED, NPL_F16, 1, 4);
  graph.store_kv(x, x, cache);
  graph.attention(x, cache, 1);
  const kit::Tensor tap = graph.tap_probabilities({0}, 3);
  const Program program(start(), graph.ops(), {tap}, toy.limits);
  SequenceState state(graph, toy.limits);
  Floats rows(8, 1.0F), probabilities(6);
  Executor(program).run(Phase::kPrefill, std::array{Step{&state, 2, 0}}, std::array<const void*, 1>{rows.data()},
                        std::array<void*, 1>{probabilities.data()});
  EXPECT_THAT(probabilities, ElementsAre(1, 0, 0, 0.5, 0.5, 0));
}

TEST_F(Execution, RefusesARunOutsideItsLimits) {
  toy.limits.context = 20;
  Conversation talk(start(), toy);
  EXPECT_THAT([&] { talk.step(Phase::kPrefill, Ids(17)); }, fails_with("outside the program's limits"));
  EXPECT_THAT([&] { talk.step(Phase::kPrefill, {}); }, fails_with("a step has no tokens"));
  talk.step(Phase::kPrefill, Ids(16));
  EXPECT_THAT([&] { talk.step(Phase::kPrefill, Ids(5)); }, fails_with("21 tokens do not fit a context of 20"));
}

TEST_F(Execution, TheTraceIsWholeJsonAtAnyMoment) {
  add_puppet("npu");
  settings.trace = folder / "trace.json";
  Conversation talk(start(), toy);
  talk.answer();
  const Json trace = parse_json(read_file(settings.trace), "the trace");
  std::vector<std::string> names;
  for (const Json& event : trace.at("traceEvents")) {
    if (event.at("ph") == "X" && event.at("ts") >= 0 && event.at("dur") >= 0) names.push_back(event.at("name"));
  }
  EXPECT_THAT(names, Contains("npu: compile layers embedding to head"));
  EXPECT_THAT(names, Contains("npu: decode layers embedding to head").Times(3));
}

}  // namespace
}  // namespace nopal::host
