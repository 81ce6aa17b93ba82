#include <unistd.h>

#include <csignal>
#include <thread>
#include <tuple>

#include "support/fault_signals.h"
#include "support/file.h"
#include "support/json.h"
#include "support/log.h"
#include "support/mapped_file.h"
#include "support/percent_encoding.h"
#include "support/spelling.h"
#include "tests/support/helpers.h"

namespace nopal {
namespace {

using testing::fails_with;
using testing::TempFolder;

TEST(AtomicFile, LeavesNothingUntilCommitted) {
  const TempFolder folder;
  write_file_atomically(folder / "file", "old");
  {
    AtomicFile output(folder / "file");
    output.file().write_at(0, std::as_bytes(std::span("new", 3)));
  }
  EXPECT_EQ(read_file(folder / "file"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
  write_file_atomically(folder / "file", "new");
  EXPECT_EQ(read_file(folder / "file"), "new");
}

TEST(AtomicFile, RemovesWhatAKilledWriterLeft) {
  const TempFolder folder;
  const auto leave = [&](const char* name, std::chrono::hours age) {
    File file = File::open_or_create(folder / name);
    std::filesystem::last_write_time(file.path(), std::filesystem::file_time_type::clock::now() - age);
    return file;
  };
  const std::chrono::hours old{1}, fresh{0};
  leave(".nopal-dead.tmp", old);
  leave(".nopal-new.tmp", fresh);
  leave(".nopal-killed.tmp", fresh).resize(1);
  leave("someones.tmp", old);
  File in_use = leave(".nopal-slow.tmp", old);
  ASSERT_TRUE(in_use.try_lock());

  write_file_atomically(folder / "file", "");
  for (const char* gone : {".nopal-dead.tmp", ".nopal-killed.tmp"}) EXPECT_FALSE(exists(folder / gone));
  for (const char* kept : {".nopal-new.tmp", "someones.tmp", ".nopal-slow.tmp"}) EXPECT_TRUE(exists(folder / kept));
}

TEST(File, ErrorsNameThePath) {
  const TempFolder folder;
  EXPECT_THAT([&] { File::open(folder / "absent"); }, fails_with("absent: No such file"));
  EXPECT_THAT([&] { File::open(folder.path()); }, fails_with("is a folder"));
  EXPECT_THAT([&] { write_file_atomically(folder.path(), ""); }, fails_with("not a regular file"));
}

TEST(MappedFile, StartsAtAnyOffsetAndSurvivesRelease) {
  const TempFolder folder;
  write_file_atomically(folder / "file", std::string(5000, 'a') + "bc");
  const MappedFile mapping(File::open(folder / "file"), 5000, 2);
  mapping.release();
  EXPECT_EQ(static_cast<char>(mapping.bytes()[1]), 'c');
}

TEST(Json, MistakesNameTheKey) {
  const Json object = parse_json(R"({"count": 18446744073709551615, "name": 3, "none": null})", "the text");
  const JsonFields fields(object, "the text");
  EXPECT_THAT([&] { fields.integer("count", -1, 9); }, fails_with("\"count\" in the text must be a whole number"));
  EXPECT_THAT([&] { fields.string("name"); }, fails_with("must be a string, but is 3"));
  EXPECT_THAT([&] { fields.reject_unknown({"count", "none"}); }, fails_with("unknown key \"name\""));
  EXPECT_EQ(fields.integer("none", 0, 9, 4), 4);
}

TEST(Json, KeysAreBounded) {
  std::string text = "{";
  for (int i = 0; i < 200000; ++i) text += "\"" + std::to_string(i) + "\":0,";
  EXPECT_THAT([&] { parse_json(text, "the text"); }, fails_with("too many keys"));
}

TEST(Json, LongKeysCountForMore) {
  std::string text = "{";
  for (int i = 10000; i < 20000; ++i) text += "\"" + std::string(2000, 'k') + std::to_string(i) + "\":0,";
  EXPECT_THAT([&] { parse_json(text, "the text"); }, fails_with("too many keys"));
}

TEST(Json, ValuesAreBoundedButNotTheCommasOfAString) {
  std::string zeros;
  for (int i = 0; i < 1'000'000; ++i) zeros += "0,";
  EXPECT_THAT([&] { parse_json("[" + zeros + "0]", "the text"); }, fails_with("more than 1000000 values"));
  EXPECT_EQ(parse_json("[\"" + zeros + "\"]", "the text")[0], zeros);
}

TEST(Json, AQuoteEndsAStringAfterAnEvenNumberOfBackslashes) {
  EXPECT_EQ(count_json_values(R"(["\\", "", "\\\",,", ",)"), 4);
}

TEST(Json, DepthIsBounded) {
  EXPECT_THAT([] { parse_json(std::string(100000, '['), "the text"); }, fails_with("levels deep"));
  EXPECT_TRUE(parse_json("\"\\\"" + std::string(1000, '[') + "\"", "the text").is_string());
}

TEST(PercentEncoding, OnlyTwoHexDigitsMakeAnEscape) {
  EXPECT_EQ(percent_decoded("a%20b%2F"), "a b/");
  EXPECT_EQ(percent_decoded("50%discount, 5%, %zz, %4"), "50%discount, 5%, %zz, %4");
}

TEST(FaultSignalDeathTest, AOneShotHandlerOfTheAppRunsOnce) {
  const auto raise_twice = [] {
    struct sigaction action{};
    action.sa_sigaction = [](int, siginfo_t*, void*) { std::ignore = write(STDERR_FILENO, "handled", 7); };
    action.sa_flags = SA_SIGINFO | SA_RESETHAND;
    sigaction(SIGUSR1, &action, nullptr);
    const FaultSignalHook hook(SIGUSR1);  // unlike a fault, it leaves no core file
    std::raise(SIGUSR1);
    std::raise(SIGUSR1);
  };
  EXPECT_EXIT(raise_twice(), ::testing::KilledBySignal(SIGUSR1), "handled");
}

TEST(Log, LongLinesOfSeveralWritersDoNotMix) {
  constexpr std::size_t kLines = 300, kBytes = 10'000;  // more than a stream's buffer
  const TempFolder folder;
  const auto line_of = [](char letter) { return std::string(kBytes - 1, letter) + '\n'; };
  const auto append = [&](char letter) {
    for (std::size_t i = 0; i < kLines; ++i) append_line(folder / "log", line_of(letter));
  };
  std::thread other(append, 'a');
  append('b');
  other.join();
  const std::string log = read_file(folder / "log");
  ASSERT_EQ(log.size(), 2 * kLines * kBytes);
  for (std::size_t at = 0; at < log.size(); at += kBytes) ASSERT_EQ(log.compare(at, kBytes, line_of(log[at])), 0);
}

TEST(Spelling, AHugeWordIsNotCompared) {
  const std::vector<std::string_view> known(1000, "threads");
  EXPECT_EQ(did_you_mean("Threadsss", known), "; did you mean \"threads\"?");
  EXPECT_EQ(did_you_mean(std::string(1 << 20, 't'), known), "");  // which would otherwise take minutes
}

}  // namespace
}  // namespace nopal
