#include "tests/host/rig.h"

namespace nopal::host {
namespace {

class State : public Rig {
 protected:
  State() { start(); }

  // Feeds positions up to `end` in steps of `size`, and returns the last logits.
  static Floats feed(Conversation& talk, std::uint32_t end, std::uint32_t size = 16) {
    Floats logits;
    while (talk.state.position() < end) {
      Ids ids;
      for (std::uint32_t p = talk.state.position(); p < end && ids.size() < size; ++p) ids.push_back(p * p % 13);
      logits = talk.step(Phase::kPrefill, ids);
    }
    return logits;
  }

  // Returns where the state went back to.
  std::uint32_t rewind_and_check(std::uint32_t kind, std::uint32_t from, std::uint32_t to) {
    Toy model({.states = {kind}});
    Conversation talk(*runtime, model), fresh(*runtime, model);
    feed(talk, to);
    while (talk.state.position() < from) talk.step(Phase::kDecode, {15});
    const std::uint32_t position = talk.state.rewind(to);
    EXPECT_EQ(feed(talk, to + 1), feed(fresh, to + 1));
    return position;
  }
};

TEST_F(State, WhatWasRewoundIsErasedAndTheRestIsKept) {
  for (const std::uint32_t kept : {3, 60, 126, 150}) {  // the ring holds 64 positions
    Toy model({.states = {NPL_STATE_APPENDED, NPL_STATE_RING}, .state_type = NPL_I8});
    const auto contents_after = [&](std::int32_t secret) {
      Conversation talk(*runtime, model), fresh(*runtime, model);
      feed(talk, kept);
      talk.step(Phase::kPrefill, Ids(12, secret));
      EXPECT_EQ(talk.state.rewind(kept), kept);
      talk.state.erase_stale_positions();
      std::vector<std::byte> bytes;
      for (const auto part : talk.state.contents()) bytes.insert(bytes.end(), part.begin(), part.end());
      EXPECT_EQ(feed(talk, kept + 1), feed(fresh, kept + 1));
      return bytes;
    };
    EXPECT_TRUE(contents_after(14) == contents_after(15)) << kept;
  }
}

TEST_F(State, TheResultDoesNotDependOnTheSteps) {
  for (const std::uint32_t type : {NPL_F16, NPL_I8}) {
    Toy model({.states = {NPL_STATE_APPENDED, NPL_STATE_RING, NPL_STATE_FIXED}, .state_type = type});
    Conversation by_one(*runtime, model), by_many(*runtime, model);
    EXPECT_EQ(feed(by_one, 150, 1), feed(by_many, 150, 13));
  }
}

TEST_F(State, AppendedStateRewindsAnywhere) { EXPECT_EQ(rewind_and_check(NPL_STATE_APPENDED, 140, 3), 3); }

TEST_F(State, ARingRewindsUntilItHasLappedTheWindow) {
  EXPECT_EQ(rewind_and_check(NPL_STATE_RING, 159, 100), 100);
  EXPECT_EQ(rewind_and_check(NPL_STATE_RING, 160, 100), 0);
}

TEST_F(State, FixedStateRewindsToWhereAnAnswerBegan) { EXPECT_EQ(rewind_and_check(NPL_STATE_FIXED, 150, 40), 40); }

TEST_F(State, FixedStateRewindsToTheCheckpointBeforeAnyPosition) {
  Toy model({.states = {NPL_STATE_FIXED, NPL_STATE_APPENDED, NPL_STATE_FIXED}});
  Conversation talk(*runtime, model);
  const Floats expected = feed(talk, 150, 2);  // far more steps than checkpoints
  for (const std::uint32_t target : {149, 140, 100, 60, 1, 131}) {
    const std::uint32_t position = talk.state.rewind(target);
    EXPECT_LE(position, target);
    EXPECT_LE(150 - position, 2 * (150 - target)) << "the work is at most twice the least";
    EXPECT_EQ(feed(talk, 150, 2), expected);
  }
}

TEST_F(State, ClearingStartsAfresh) {
  Toy model({.states = {NPL_STATE_APPENDED, NPL_STATE_RING, NPL_STATE_FIXED}});
  Conversation talk(*runtime, model);
  const Floats first = talk.answer();
  feed(talk, 70);
  talk.state.clear();
  talk.executor.trim();
  EXPECT_EQ(talk.answer(), first);
}

TEST_F(State, ReadOnlyStateShowsWhatAnotherGraphAppended) {
  Toy encoder({.states = {NPL_STATE_APPENDED}}), decoder({.states = {NPL_STATE_READ_ONLY}});
  Conversation writer(*runtime, encoder), reader(*runtime, decoder);
  // With the same weights, and its own token at the same position, the reader sees what the writer did.
  const Floats expected = feed(writer, 70);
  reader.state.share(decoder.graph.states()[0], writer.state, encoder.graph.states()[0]);
  EXPECT_EQ(feed(reader, 70), expected);
  EXPECT_THAT([&] { writer.state.share(encoder.graph.states()[0], reader.state, decoder.graph.states()[0]); },
              fails_with("only an appended state"));
}

TEST_F(State, AnAbandonedCallKeepsTheRingsThatItsViewReads) {
  Toy model({.states = {NPL_STATE_RING}});
  auto source = std::make_unique<Conversation>(*runtime, model);
  feed(*source, 3);
  SequenceState view(model.graph, model.limits);
  view.view(source->state, std::vector<std::uint32_t>{0});
  const auto* ring = static_cast<const char*>(view.prepare(1)[0]->pages[0]);
  const std::string before(ring, 64);
  const std::shared_ptr<const void> kept = view.detach();
  source.reset();
  EXPECT_EQ(std::string(ring, 64), before);
}

}  // namespace
}  // namespace nopal::host
