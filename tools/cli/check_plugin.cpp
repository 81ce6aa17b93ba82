// nopal check-plugin. The check is a program of its own, so that it builds for a device with nothing but a compiler.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "support/file.h"
#include "tools/cli/invocation.h"
#include "tools/cli/signals.h"

extern char** environ;

namespace nopal::cli {
namespace {

constexpr int kCheckerWrongUsage = 2;

Path checker_path() {
  Dl_info library{};
  dladdr(nopal_version(), &library);  // a constant that lies in the library
  return std::filesystem::weakly_canonical(library.dli_fname).parent_path() / "nopal" / "nopal-check-plugin";
}

// Returns its wait status. It shares this program's output.
int run_program(std::vector<std::string> words) {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawn(&child, arguments[0], nullptr, nullptr, arguments.data(), environ)) {
    fail(ErrorKind::kNotFound, "cannot start {}: {}; reinstall it", words[0], std::strerror(error));
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) kill(child, SIGTERM);
  return status;
}

void check_plugin(Invocation& invocation) {
  std::vector<std::string> words{checker_path().string(), std::filesystem::absolute(invocation.text("file")).string()};
  for (const Json& option : invocation.arguments.value("option", Json::array()))
    words.insert(words.end(), {"--option", option});
  if (invocation.has("case")) words.insert(words.end(), {"--case", invocation.text("case")});
  if (invocation.has("timeout")) words.insert(words.end(), {"--timeout", dump_json(invocation.arguments["timeout"])});
  if (invocation.has("strict")) words.emplace_back("--strict");
  if (invocation.has("json")) words.emplace_back("--json");

  const int status = run_program(std::move(words));
  stop_if_interrupted();
  if (WIFSIGNALED(status))
    fail(ErrorKind::kBackend, "the check was ended by a signal: {}", strsignal(WTERMSIG(status)));
  if (WEXITSTATUS(status) != 0) throw AlreadyReported{WEXITSTATUS(status) == kCheckerWrongUsage};
}

}  // namespace

Command check_plugin_command() {
  return {"check-plugin",
          "Check a plugin against the reference backend and the rules of the ABI",
          {{"FILE", Flag::kText, "", "The plugin"},
           {"--option", Flag::kTexts, "KEY=VALUE", "Hand this to the plugin; may be repeated"},
           {"--case", Flag::kText, "TEXT", "Run only the cases with this in their name"},
           {"--strict", Flag::kSwitch, "", "Ask for the accuracy of the built-in CPU backends"},
           {"--timeout", Flag::kInteger, "SECONDS", "The limit for one case (default: 120)", 1}},
          check_plugin};
}

}  // namespace nopal::cli
