#include "tests/host/rig.h"

namespace nopal::host {
namespace {

class CompileCache : public Rig {
 protected:
  CompileCache() { add_puppet("npu", {{"cache", "use"}}); }

  std::string compile() {
    const Program program(start(), toy.graph, {toy.logits}, toy.limits);
    return warnings.at(0).substr(sizeof "npu:");
  }

  std::vector<Path> entries() const {
    const std::filesystem::directory_iterator files(folder / "cache/compiled");
    return {begin(files), end(files)};
  }
};

TEST_F(CompileCache, IsKeyedByAllThatTheResultDependsOn) {
  const std::function<void()> changes[] = {
      [] {},
      [&] { toy = Toy({.seed = 2}); },
      [&] { toy = Toy({.states = {NPL_STATE_RING}}); },
      [&] { toy.graph.set_state_type(0, NPL_I8); },
      [&] { toy.limits.tokens *= 2; },
      [&] { settings.backend_options["npu"]["chip"] = "its successor"; },
      [&] { rebuild("npu"); },
  };
  for (const auto& change : changes) {
    change();
    EXPECT_EQ(compile(), "built") << &change - changes;
    EXPECT_EQ(compile(), "loaded") << &change - changes;
  }
}

TEST_F(CompileCache, RebuildsADamagedEntry) {
  compile();
  const Path entry = entries().at(0);
  const std::string intact = read_file(entry);
  std::string flipped = intact, later_version = intact;
  flipped.back() ^= 1;
  ++later_version[12];
  for (const std::string& damaged :
       {flipped, later_version, intact.substr(0, 70), intact.substr(0, 9), std::string()}) {
    write_file_atomically(entry, damaged);
    EXPECT_EQ(compile(), "built");
    EXPECT_EQ(read_file(entry), intact);
  }
}

TEST_F(CompileCache, DropsAnEntryThatThePluginRefuses) {
  settings.backend_options["npu"]["cache"] = "refuse";
  EXPECT_EQ(compile(), "built");
  EXPECT_EQ(compile(), "refused");
  EXPECT_THAT(entries(), IsEmpty());
}

TEST_F(CompileCache, DropsWhatWasUsedLongestAgoToStayInBounds) {
  const Cache cache(folder / "cache/compiled", 2500);
  const std::string bytes(1000, 'x');
  cache.write_text(1, bytes);
  cache.write_text(2, bytes);
  for (const Path& entry : entries())
    std::filesystem::last_write_time(entry, std::filesystem::last_write_time(entry) - std::chrono::hours(1));
  EXPECT_EQ(cache.read_text(1), bytes);
  cache.write_text(3, bytes);
  cache.write_text(4, std::string(2500, 'x'));
  EXPECT_TRUE(cache.read_text(1) && cache.read_text(3));
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(CompileCache, WarnsOnceOfWhatItCannotStore) {
  write_file_atomically(folder / "file", "");
  for (const auto& [place, reason] : {std::pair("file/cache", "cannot make the folder"), {"small", "larger than"}}) {
    std::vector<std::string> heard;
    const Cache cache(folder / place, 100, [&](std::string_view warning) { heard.emplace_back(warning); });
    for (const Key key : {1, 2}) cache.write_text(key, std::string(place == std::string("small") ? 100 : 1, 'x'));
    EXPECT_THAT(heard, ElementsAre(HasSubstr(reason)));
  }
}

}  // namespace
}  // namespace nopal::host
