#include "tests/host/rig.h"

extern "C" const npl_plugin* linked_reference_entry();

namespace nopal::host {
namespace {

class Discovering : public Rig {
 protected:
  Discovering() { settings.probe_program = BUILD_FOLDER "/lib/nopal/nopal-probe"; }

  void expect_skipped(const std::string& name, const std::string& reason) {
    EXPECT_EQ(candidate(name).backend, nullptr) << name;
    EXPECT_THAT(candidate(name).reason, HasSubstr(reason));
    EXPECT_THAT(warnings, Contains(HasSubstr(reason)));
  }
};

TEST_F(Discovering, SkipsWhatIsNoUsablePlugin) {
  write_file_atomically(folder / "plugins/text.so", std::string(200, 'x'));
  for (const char* name : {"no_entry", "needy"}) install(name, name);
  for (const char* name : {"next_major", "incomplete", "empty_entry"}) install("puppet", name);
  add_puppet("npu", {{"fault", "no_hardware"}});
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  expect_skipped("text", "it does not load");
  expect_skipped("no_entry", "does not export nopal_plugin_entry");
  expect_skipped("needy", "libabsent_driver");
  expect_skipped("next_major", "built for ABI 2.x");
  expect_skipped("incomplete", "six required functions");
  expect_skipped("empty_entry", "returned nothing");
  expect_skipped("npu", "no such chip");
}

TEST_F(Discovering, AChildMeetsCrashesFirstAndTheVerdictIsRemembered) {
  install("puppet", "crash_loading");
  std::filesystem::resize_file(install("puppet", "cut_short"), 5000);
  add_puppet("crasher", {{"fault", "crash_opening"}});
  add_puppet("quitter", {{"fault", "exit_opening"}});
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
    expect_skipped("crash_loading", "crashed (Segmentation fault) while loading");
    expect_skipped("cut_short", "while loading");
    expect_skipped("crasher", "crashed (Segmentation fault) while opening");
    expect_skipped("quitter", "ended the process while opening");
    settings.probe_program.clear();
  }
  settings.backend_options["crasher"].clear();
  EXPECT_NE(start().find("crasher"), nullptr);
}

TEST_F(Discovering, AChildMeetsHangsFirst) {
  add_puppet("sleeper");
  start();  // so that only what never finishes meets the short limit
  install("puppet", "hang_loading");
  settings.backend_options["sleeper"]["fault"] = "hang_opening";
  settings.probe_timeout = std::chrono::milliseconds(100);
  start();
  expect_skipped("hang_loading", "hung for 100 ms while loading");
  expect_skipped("sleeper", "hung for 100 ms while opening");
}

TEST_F(Discovering, AWarmStartRunsNoChild) {
  add_puppet("npu", {{"fault", "no_hardware"}});
  start();
  settings.probe_program = folder / "spy";
  write_file_atomically(settings.probe_program, "#!/bin/sh\n: > \"$0.ran\"\n");
  std::filesystem::permissions(settings.probe_program, std::filesystem::perms::owner_all);
  start();
  EXPECT_FALSE(std::filesystem::exists(folder / "spy.ran"));
  settings.retry_plugins = true;
  EXPECT_NE(start().find("reference"), nullptr);
  EXPECT_TRUE(std::filesystem::exists(folder / "spy.ran"));
}

TEST_F(Discovering, AnUnusableCacheFolderCostsOnlySpeed) {
  write_file_atomically(folder / "file", "");
  settings.cache_folder = folder / "file/cache";
  install("puppet", "crash_loading");
  add_puppet("npu", {{"cache", "use"}});
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  expect_skipped("crash_loading", "crashed");
}

TEST_F(Discovering, ADeniedPluginIsNeverOpened) {
  add_puppet("npu", {{"fault", "crash_opening"}});
  settings.deny = {"npu"};
  start();
  EXPECT_EQ(candidate("npu").reason, "the configuration denies it");
  EXPECT_THAT(warnings, IsEmpty());
}

TEST_F(Discovering, LinkedPluginsComeFirst) {
  settings.static_plugins = {linked_reference_entry};
  EXPECT_EQ(Conversation(start(), toy).answer(), expected_answer());
  EXPECT_NE(runtime->candidates()[0].backend, nullptr);
  EXPECT_THAT(runtime->candidates()[1].reason, HasSubstr("linked in has the same name"));
}

TEST_F(Discovering, LoadsByLibraryName) {
  if (std::getenv("NOPAL_SANITIZE") != nullptr) GTEST_SKIP() << "a sanitizer's dlopen ignores the program's run path";
  settings.probe_program.clear();
  settings.plugin_libraries = {"puppet.so", "libnopal_absent.so"};
  Conversation talk(start(), toy);
  EXPECT_EQ(talk.answer(), expected_answer());
  EXPECT_THAT(talk.backends_used(), ElementsAre("puppet"));
  expect_skipped("libnopal_absent", "it does not load");
}

TEST_F(Discovering, ALibraryNameIsNotLookedUpInTheWorkingFolder) {
  install("puppet", "stray");
  settings.plugin_dirs.clear();
  settings.plugin_libraries = {"stray.so"};
  const Path before = std::filesystem::current_path();
  std::filesystem::current_path(folder / "plugins");
  start();
  std::filesystem::current_path(before);
  expect_skipped("stray", "it does not load");
}

TEST_F(Discovering, AnOptionThatThePluginRefusesIsAnError) {
  add_puppet("npu", {{"memory_md", "5"}});
  settings.origins["backends.npu.memory_md"] = "a.toml:3";
  EXPECT_THAT([&] { start(); }, fails_with("a.toml:3: backends.npu.memory_md: the plugin refuses it: unknown option "
                                           "memory_md; did you mean \"memory_mb\"?"));
}

TEST_F(Discovering, WarnsOfMisspeltNamesAndMissingFolders) {
  settings.deny = {"refernce", "coreml"};
  settings.backend_options["qnn"] = {};
  settings.plugin_dirs.push_back(folder / "absent");
  start();
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("absent does not exist"), HasSubstr("did you mean \"reference\"?"),
                                    HasSubstr("backends.qnn: there is no backend called \"qnn\"")));
}

}  // namespace
}  // namespace nopal::host
