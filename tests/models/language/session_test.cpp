#include "models/language/generation/session.h"

#include <cmath>
#include <thread>

#include "models/language/generation/saved_sequence.h"
#include "models/language/score.h"
#include "tests/models/language/tiny_model.h"
#include "tests/support/allocations.h"
#include "tests/support/helpers.h"

namespace nopal::language {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::TinySource;

std::vector<Token> random_prompt(std::size_t size, unsigned seed = 1) {
  std::mt19937 random(seed);
  std::vector<Token> tokens(size);
  for (Token& token : tokens) token = static_cast<Token>(random() % TinySource::kVocabulary);
  return tokens;
}

// The parameter is the backend to ask for; "" leaves the choice to the host.
class SessionTest : public ::testing::TestWithParam<const char*> {
 protected:
  Completion generate(Session& in, Tokens prompt, const GenerationOptions& options = {.max_tokens = 20}) {
    return in.generate(prompt, options, [](std::string_view) { return true; }, silent);
  }
  Completion generate_afresh(Tokens prompt, const GenerationOptions& options = {.max_tokens = 20}) {
    Session fresh(model);
    return generate(fresh, prompt, options);
  }

  testing::TempFolder folder;
  host::Runtime runtime{{.threads = 2, .plugin_dirs = {PLUGIN_FOLDER}, .backend = GetParam()}, [](std::string_view) {}};
  ModelFile file{cact::open_verified(testing::write_tiny_model(folder / "tiny.cact"), {})};
  Model model{runtime, file, TinySource::kContext};
  Session session{model};
  Reporter silent;
};

INSTANTIATE_TEST_SUITE_P(Backends, SessionTest, ::testing::Values("", "reference"));

TEST_P(SessionTest, ADecodeStepAllocatesNothing) {
  const text::SamplingOptions sampled{.temperature = 0.3, .top_k = 9, .top_p = 0.9, .repetition_penalty = 1.1};
  std::size_t drafted = 0;
  for (const text::SamplingOptions& sampling : {text::SamplingOptions(), sampled}) {
    std::vector<std::size_t> counts;
    counts.reserve(TinySource::kContext);
    const TextSink sink = [&](std::string_view) {
      counts.push_back(testing::allocations());
      return true;
    };
    const GenerationOptions options{sampling, 300};
    drafted += session.generate(random_prompt(10), options, sink, silent).drafted_tokens;
    ASSERT_GE(counts.size(), 300U);
    EXPECT_GT(counts.front(), 0U);
    EXPECT_EQ(counts.back(), counts.front());
  }
  EXPECT_GT(drafted, 0U);
}

// Its checksums are right, so it is read: the answer may be nonsense or an Error, but no more than that.
TEST_P(SessionTest, ASavedSessionOfRandomBytesDoesNoLastingHarm) {
  const Completion expected = generate_afresh(random_prompt(9));
  for (unsigned round = 0; round < 50; ++round) {
    std::mt19937 random(round);
    std::vector<Token> prompt = random_prompt(1 + random() % 200, round), marks = prompt;
    if (round % 2 == 1) marks[random() % marks.size()] = static_cast<Token>(random());
    host::SequenceState state(model.graph(), model.program().limits());
    state.skip_to({static_cast<std::uint32_t>(marks.size()), static_cast<std::uint32_t>(random())});
    const unsigned mask = round % 3 == 0 ? 0xFF : 0xFB;  // without that bit, no half is NaN or infinite
    for (const std::span<std::byte> part : state.contents()) {
      std::ranges::generate(part, [&] { return static_cast<std::byte>(random() & mask); });
    }
    save_sequence(folder / "saved", model, marks, state);

    session.restore(folder / "saved", silent);
    prompt.push_back(0);
    try {
      const Completion completion = generate(session, prompt, {{.temperature = 0.5, .top_p = 0.9}, 5});
      EXPECT_EQ(completion.cached_tokens == marks.size(), round % 2 == 0);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), ::testing::HasSubstr("every logit is NaN"));
    }
    session.trim(true);
    EXPECT_EQ(generate(session, random_prompt(9)).text, expected.text);
  }
}

TEST_P(SessionTest, DraftingLeavesTheAnswerUnchanged) {
  std::size_t drafted = 0, accepted = 0;
  for (unsigned seed = 0; seed < 6; ++seed) {
    GenerationOptions options{.sampling = {.temperature = 0.1F * static_cast<float>(seed % 3), .seed = seed}};
    const std::vector<Token> prompt = random_prompt(300 + seed, seed);
    const Completion with = generate(session, prompt, options);
    options.draft = false;
    const Completion without = generate_afresh(prompt, options);
    EXPECT_EQ(with.text, without.text);
    EXPECT_EQ(with.finish_reason, FinishReason::kLength);
    EXPECT_EQ(with.decode_tokens, TinySource::kContext - prompt.size());
    EXPECT_EQ(without.drafted_tokens, 0U);
    drafted += with.drafted_tokens;
    accepted += with.accepted_tokens;
  }
  EXPECT_GT(accepted, 0U);
  EXPECT_GT(drafted, accepted);
}

// The draft model's context is short, so it must start again several times.
TEST_P(SessionTest, ADraftModelFollowsTheSamplerAndAllocatesNothing) {
  const ModelFile small{cact::open_verified(folder / "tiny.cact", {})};
  const Model draft_model{runtime, small, 64};
  DraftModel source(draft_model);
  for (const float temperature : {0.0F, 0.7F}) {
    const text::SamplingOptions sampling{.temperature = temperature, .top_p = 0.9, .seed = 3};
    std::vector<Token> history = random_prompt(10);
    history.reserve(TinySource::kContext);
    const std::string expected = generate_afresh(history, {sampling, 30, false}).text;
    const text::Sampler sampler(sampling, model.vocabulary());
    source.start_request(sampling, history);
    source.begin(history, sampler);
    while (history.size() < 10 + kMaxDraftLength) history.push_back(source.next().value().token);
    // The same weights, with the same random numbers, guess the very answer.
    EXPECT_THAT(expected, ::testing::StartsWith(file.tokenizer().decode(Tokens(history).subspan(10))));

    const std::size_t before = testing::allocations();
    while (history.size() < 300) {
      source.begin(history, sampler);
      history.push_back(source.next().value().token);
    }
    EXPECT_EQ(testing::allocations(), before);
  }
}

TEST_P(SessionTest, ReusesTheCommonPrefix) {
  std::vector<Token> prompt = random_prompt(200);
  EXPECT_EQ(generate(session, prompt).prefill_tokens, 200U);
  EXPECT_EQ(generate(session, prompt).prefill_tokens, 1U);

  prompt[130] = (prompt[130] + 1) % TinySource::kVocabulary;
  const Completion changed = generate(session, prompt);
  EXPECT_EQ(changed.cached_tokens, 130U);
  EXPECT_EQ(changed.prefill_tokens, 70U);
  EXPECT_EQ(changed.text, generate_afresh(prompt).text);
}

TEST_P(SessionTest, KeepsWhatACancelledPrefillFinished) {
  struct Canceller : Reporter {
    void progress(std::string_view /*stage*/, double done, double /*total*/) override {
      if (done > 0) fail(ErrorKind::kCancelled, "cancelled");
    }
  } canceller;
  const std::vector<Token> prompt = random_prompt(300);
  const Completion cancelled = session.generate(prompt, {}, [](std::string_view) { return true; }, canceller);
  EXPECT_EQ(cancelled.finish_reason, FinishReason::kCancelled);
  EXPECT_EQ(cancelled.decode_tokens, 0U);

  const Completion resumed = generate(session, prompt);
  EXPECT_EQ(resumed.cached_tokens, kStepTokens);
  EXPECT_EQ(resumed.text, generate_afresh(prompt).text);
}

TEST_P(SessionTest, KeepsAnAnswerThatIsCancelledWhileItWaitsForMemory) {
  const std::vector<Token> prompt = random_prompt(10);
  GenerationOptions options{.max_tokens = 300, .stop_repetition = false};
  const std::string whole = generate_afresh(prompt, options).text;
  int admissions = 0;
  options.admit = [&](std::uint64_t /*bytes*/, std::uint64_t /*held*/) {
    if (++admissions > 1) fail(ErrorKind::kCancelled, "cancelled");
    return host::Memory::Charge();
  };
  const Completion cancelled = generate(session, prompt, options);
  EXPECT_EQ(cancelled.finish_reason, FinishReason::kCancelled);
  EXPECT_FALSE(cancelled.text.empty());
  EXPECT_TRUE(whole.starts_with(cancelled.text));
}

TEST_P(SessionTest, StaysUsableWhereverItIsStopped) {
  const std::vector<Token> prompt = random_prompt(10);
  const std::string whole = generate_afresh(prompt, {.max_tokens = 60}).text;
  for (int stop_at = 1; stop_at < 60; stop_at += 3) {
    int seen = 0;
    const Completion cancelled = session.generate(prompt, {}, [&](auto) { return ++seen < stop_at; }, silent);
    EXPECT_EQ(cancelled.decode_tokens, stop_at);
    EXPECT_TRUE(whole.starts_with(cancelled.text));
    EXPECT_EQ(generate(session, prompt, {.max_tokens = 60}).text, whole);
  }
}

TEST_P(SessionTest, WorksAfterATrim) {
  const std::vector<Token> prompt = random_prompt(100);
  const std::string expected = generate(session, prompt).text;
  for (const bool drop_cache : {false, true}) {
    session.trim(drop_cache);
    const Completion after = generate(session, prompt);
    EXPECT_EQ(after.cached_tokens, drop_cache ? 0U : 99U);
    EXPECT_EQ(after.text, expected);
  }
}

// One is slow, and some stop early, so batches of every size form and dissolve.
TEST_P(SessionTest, ConcurrentSessionsAnswerAsTheyDoAlone) {
  constexpr unsigned kSessions = 20;
  const auto prompt_of = [](unsigned i) { return random_prompt(5 + 13 * i, i); };
  const auto options_of = [](unsigned i) { return GenerationOptions{.max_tokens = 60 - 2 * std::size_t{i}}; };
  std::vector<Completion> together(kSessions);
  std::vector<std::thread> threads;
  threads.reserve(kSessions);
  for (unsigned i = 0; i < kSessions; ++i) {
    threads.emplace_back([&, i] {
      const TextSink sink = [&](std::string_view) {
        std::this_thread::sleep_for(std::chrono::microseconds(i == 3 ? 5000 : 100));
        return true;
      };
      together[i] = Session(model).generate(prompt_of(i), options_of(i), sink, silent);
    });
  }
  for (std::thread& thread : threads) thread.join();
  for (unsigned i = 0; i < kSessions; ++i) {
    const Completion alone = generate_afresh(prompt_of(i), options_of(i));
    EXPECT_EQ(together[i].text, alone.text);
    EXPECT_EQ(together[i].backends, alone.backends);
  }
}

TEST_P(SessionTest, DoesNotWaitForASessionThatIsStuckInItsCallback) {
  const std::vector<Token> prompt = random_prompt(10);
  const std::string expected = generate_afresh(prompt).text;
  const TextSink stuck = [&](std::string_view) {
    EXPECT_EQ(generate_afresh(prompt).text, expected);
    return true;
  };
  EXPECT_EQ(session.generate(prompt, {.max_tokens = 20}, stuck, silent).text, expected);
}

TEST_P(SessionTest, ScoresWithTheVeryLogitsThatDecodingSees) {
  const std::vector<Token> tokens = random_prompt(130);
  std::vector<float> scored, decoded;
  score(model, tokens, [&](auto rows) { scored.insert(scored.end(), rows.begin(), rows.end()); }, silent);
  Sequence sequence(model);
  for (const Token& token : tokens) {
    sequence.step(host::Phase::kDecode, {&token, 1}, 1);
    decoded.insert(decoded.end(), sequence.logits(0).begin(), sequence.logits(0).end());
  }
  EXPECT_EQ(scored, decoded);
}

// Allows only even tokens, and after each pick forces a run of ones.
class EvenTokens : public text::Constraint {
 public:
  explicit EvenTokens(std::size_t run) : run_(run) {}

  std::size_t tokens_without_progress() const override { return 0; }
  bool allows(Token token) override { return token % 2 == 0; }
  void mask(std::span<float> logits) override {
    for (std::size_t token = 1; token < logits.size(); token += 2) logits[token] = -INFINITY;
  }
  void accept(Token token) override { tokens.push_back(token); }
  std::vector<Token> forced() override { return std::vector<Token>(run_, 1); }
  bool is_finished() const override { return false; }

  std::vector<Token> tokens;

 private:
  std::size_t run_;
};

TEST_P(SessionTest, ForcedTokensAreReadButNotWatched) {
  struct Recorder : TokenObserver {
    void before_pick(Sequence& sequence, std::size_t row) override {
      logits.assign(sequence.logits(row).begin(), sequence.logits(row).end());
    }
    bool after_pick(Token /*token*/) override { return ++picks > 0; }

    std::vector<float> logits;
    std::size_t picks = 0;
  };
  for (const std::size_t run : {0, 2, 9}) {
    EvenTokens constraint(run);
    Recorder observer;
    std::vector<Token> tokens = random_prompt(10);
    const Completion completion =
        generate(session, tokens, {.max_tokens = 60, .observer = &observer, .constraint = &constraint});
    EXPECT_EQ(completion.forced_tokens, 60 / (run + 1) * run);
    EXPECT_EQ(observer.picks, 60 - completion.forced_tokens);
    EXPECT_EQ(constraint.tokens.back() % 2, 0);

    tokens.insert(tokens.end(), constraint.tokens.begin(), constraint.tokens.end() - 1);
    Sequence afresh(model);
    afresh.prefill(tokens, silent);
    EXPECT_THAT(observer.logits, ::testing::ElementsAreArray(afresh.logits(0)));
  }
}

TEST(Sampler, DrawsAmongAllowedTokensInProportion) {
  const std::vector<float> logits = {std::log(0.2F), std::log(0.6F), std::log(0.15F), -9, std::log(0.05F)};
  // With top-k, the first draw is between the two likeliest of all, and the second between those of the allowed.
  for (const auto& [top_k, chance] : {std::pair(0, 0.2 / 0.4), std::pair(2, 0.25 + 0.75 * 0.2 / 0.35)}) {
    text::Sampler sampler({.temperature = 1, .top_k = top_k}, logits.size());
    EvenTokens filter(0);
    int zeros = 0;
    for (int draw = 0; draw < 20'000; ++draw) {
      std::vector<float> copy = logits;
      zeros += sampler.pick(copy, {}, filter) == 0 ? 1 : 0;
    }
    EXPECT_NEAR(zeros / 20'000.0, chance, 0.015);
  }
}

std::vector<Token> look_up(const std::vector<Token>& history) {
  PromptLookup lookup;
  lookup.begin(history, text::Sampler({}, 1));
  std::vector<Token> draft;
  for (std::optional<Guess> guess; draft.size() < 3 && (guess = lookup.next());) draft.push_back(guess->token);
  return draft;
}

TEST(PromptLookup, ContinuesTheLongestEarlierMatch) {
  EXPECT_THAT(look_up({1}), IsEmpty());
  EXPECT_THAT(look_up({1, 2, 3, 4, 5, 6}), IsEmpty());
  EXPECT_THAT(look_up({1, 2, 3, 4, 5, 6, 7, 0, 2, 3, 4, 9, 9, 1, 2, 3, 4}), ElementsAre(5, 6, 7));
  EXPECT_THAT(look_up({1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2}), ElementsAre(1, 2, 1));
}

TEST_P(SessionTest, ADraftIsAsLongAsItsChanceAndItsTimeAllow) {
  const std::vector<Token> history{1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2};
  // Of 300 steps, `hits` in every ten go as guessed. Returns how many tokens the last 100 drafted.
  const auto drafted = [&](int hits, double token_time) {
    Sequence sequence(model);
    Drafter drafter(sequence, {});
    std::size_t total = 0;
    for (int step = 0; step < 300; ++step) {
      std::vector<Token> draft(step % 4 == 0 ? 0 : kMaxDraftLength);
      const std::size_t count = drafter.propose(history, text::Sampler({}, 1), draft);
      const std::vector<Token> gained{step % 10 < hits ? 1 : 0};
      drafter.record(1 + count, 1 + token_time * static_cast<double>(count), gained);
      total += step >= 200 ? count : 0;
    }
    return total;
  };
  EXPECT_EQ(drafted(0, 0.1), 0U);
  EXPECT_EQ(drafted(10, 0.1), 75 * kMaxDraftLength);
  EXPECT_GT(drafted(6, 0.05), 2 * drafted(6, 0.5));
}

}  // namespace
}  // namespace nopal::language
