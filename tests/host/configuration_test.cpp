#include "host/config/configuration.h"

#include "tests/host/rig.h"

namespace nopal::host {
namespace {

class Configuration : public ::testing::Test {
 protected:
  Settings read(const std::string& text) {
    write_file_atomically(folder / "n.toml", text);
    return read_configuration(folder / "n.toml", kGroups);
  }

  nopal::testing::TempFolder folder;
};

constexpr std::string_view kEveryKey = R"([runtime]
threads = 4
plugin_dirs = ["/opt/vendor", "plugins"]
plugin_libraries = ["libnpu.so", "lib/dsp.so"]
probe_timeout_ms = 500
compile_cache_mb = 3

[placement]
goal = "energy"
prefer = ["npu", "cpu"]
deny = "gpu"
fallback = false

[[placement.pin]]
layers = "0-11"
phase = "prefill"
backend = "npu"

[[placement.pin]]
layers = 12
backend = "cpu"

[backends.npu]
library = "./driver.so"
beside = "n.toml"
soc = "v7.5"
cores = [1, 2]
fast = true
memory_mb = 1024
verify = false
)";

TEST_F(Configuration, ChoosesCoresAndLowPower) {
  EXPECT_EQ(read("[runtime]\ncores = 'all'").cores.kind, CoreChoice::kAll);
  EXPECT_THAT(read("[runtime]\ncores = [4, 7]").cores.listed, ElementsAre(4, 7));
  EXPECT_TRUE(read("[runtime]\nlow_power = true").low_power);
  for (const std::string value : {"'fast'", "[]", "[-1]", "[1, 'all']", "4", "true"})
    EXPECT_THAT([&] { read("[runtime]\ncores = " + value); }, nopal::testing::fails_with("n.toml:2: runtime.cores"))
        << value;
}

TEST_F(Configuration, ReadsEveryKeyAlsoAsWindowsSavesIt) {
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : kEveryKey) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& text : {std::string(kEveryKey), windows}) {
    const Settings s = read(text);
    EXPECT_EQ(s.threads, 4);
    EXPECT_THAT(s.plugin_dirs, ElementsAre("/opt/vendor", folder / "plugins"));
    EXPECT_THAT(s.plugin_libraries, ElementsAre("libnpu.so", folder / "lib/dsp.so"));
    EXPECT_EQ(s.probe_timeout.count(), 500);
    EXPECT_EQ(s.compile_cache_bytes, 3'000'000);
    EXPECT_EQ(s.goal, Goal::kEnergy);
    EXPECT_THAT(s.prefer, ElementsAre("npu", "cpu"));
    EXPECT_THAT(s.deny, ElementsAre("gpu"));
    EXPECT_FALSE(s.fallback);
    ASSERT_EQ(s.pins.size(), 2);
    EXPECT_TRUE(s.pins[0].layers.matches("11") && s.pins[0].phase == Phase::kPrefill && s.pins[0].backend == "npu");
    EXPECT_TRUE(s.pins[1].layers.matches("12") && !s.pins[1].phase);
    EXPECT_EQ(s.pins[1].origin, folder / "n.toml:19");
    EXPECT_EQ(s.backend_options.at("npu"), (BackendOptions{{"library", folder / "driver.so"},
                                                           {"beside", folder / "n.toml"},
                                                           {"soc", "v7.5"},
                                                           {"cores", "1,2"},
                                                           {"fast", "true"}}));
    EXPECT_EQ(s.backend_policies.at("npu").memory_bytes, 1'024'000'000);
    EXPECT_EQ(s.backend_policies.at("npu").verify, false);
  }
}

TEST_F(Configuration, AMistakeNamesTheFileLineAndKey) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"[runtime]\nthraeds = 4", "n.toml:2: runtime.thraeds: unknown key; did you mean \"threads\"?"},
      {"\n[Placement]", "n.toml:2: Placement: unknown key; did you mean \"placement\"?"},
      {"threads = 4", "n.toml:1: threads: unknown key; the choices are runtime, placement"},
      {"runtime = 4", "n.toml:1: runtime: expected a section"},
      {"[runtime]\nthreads = \"4\"",
       "n.toml:2: runtime.threads: expected a whole number from 0 to 1024, without quotes"},
      {"[runtime]\nthreads = -1", "n.toml:2: runtime.threads: expected a whole number"},
      {"[runtime]\nplugin_dirs = [\n'a',\n3]", "n.toml:4: runtime.plugin_dirs: expected some text"},
      {"[placement]\ngoal = 'latancy'", "n.toml:2: placement.goal: \"latancy\" is unknown; did you mean \"latency\"?"},
      {"[placement]\nfallback = 'no'", "n.toml:2: placement.fallback: expected true or false"},
      {"[[placement.pins]]", "n.toml:1: placement.pins: unknown key; did you mean \"pin\"?"},
      {"[[placement.pin]]\nlayers = '1'", "n.toml:1: placement.pin: the key \"backend\" is missing"},
      {"[[placement.pin]]\nlayers = '5-2'", "n.toml:2: placement.pin.layers: \"5-2\" is not a rising range"},
      {"[[placement.pin]]\nlayers = 'encodr.1'", "did you mean \"encoder\"?"},
      {"[placement]\ndeny = ['a']\n[[placement.pin]]\nbackend = 'a'", "n.toml:4: placement.pin.backend: a is also in"},
      {"[backends.npu]\nmemory_mb = 0", "n.toml:2: backends.npu.memory_mb: expected a whole number"},
      {"[backends.npu.more]", "n.toml:1: backends.npu.more: expected text"},
      {"\n[router.cloud]\nmodel = 'a'", "n.toml:2: router: unknown key"},
      {"[runtime]\n\nthreads 4", "n.toml:3: not valid TOML"},
      {"é = 1", "n.toml:1: not valid TOML"},
      {"[=]", "n.toml:1: not valid TOML"},
      {std::string(64, '\1'), "n.toml is a binary file"},
  };
  for (const auto& mistake : mistakes) EXPECT_THAT([&] { read(mistake.first); }, fails_with(mistake.second));
}

TEST(LayerPatterns, MatchByPartAndNumber) {
  const auto matched_by = [](const char* pattern) {
    std::string names;
    for (const char* layer : {"embedding", "1", "2", "10", "head", "encoder", "encoder.1", "encoder.4", "vision.1"}) {
      if (LayerPattern(pattern, kGroups).matches(layer)) names += std::string(layer) + " ";
    }
    return names;
  };
  EXPECT_EQ(matched_by("1"), "1 ");
  EXPECT_EQ(matched_by("2 - 10, head"), "2 10 head ");
  EXPECT_EQ(matched_by("encoder"), "encoder encoder.1 encoder.4 ");
  EXPECT_EQ(matched_by("encoder.0-3,vision"), "encoder.1 vision.1 ");
  for (const char* wrong : {"", "1,", "-1", "1-", "1-2-3", "head.1", "encoder.", "99999999999"}) {
    EXPECT_THROW(LayerPattern(wrong, kGroups), Error) << wrong;
  }
}

}  // namespace
}  // namespace nopal::host
