#include "tools/cli/android.h"

#include <unistd.h>

#include <cerrno>

#include "support/json.h"
#include "support/process.h"
#include "support/strings.h"
#include "tools/common/signals.h"

namespace nopal::cli {
namespace {

struct AdbOutcome {
  bool succeeded;
  std::string output;
};

// What adb and the device say on standard error reaches the user as it is.
AdbOutcome try_adb(std::vector<std::string> words) {
  words.insert(words.begin(), "adb");
  Process adb(std::move(words), {{STDOUT_FILENO, Process::kPipe}, {STDERR_FILENO, STDERR_FILENO}});
  if (const std::error_code error = adb.start_error())
    fail(ErrorKind::kNotFound, "cannot start adb: {}; install Android's platform tools", error.message());
  std::string output;
  char buffer[4096];
  while (const ssize_t count = read(adb.output().descriptor(), buffer, sizeof buffer)) {
    if (count < 0 && errno != EINTR) break;
    stop_if_interrupted();
    if (count > 0) output.append(buffer, count);
  }
  const bool succeeded = adb.wait() == 0;
  stop_if_interrupted();
  return {succeeded, output};
}

std::string run_adb(const std::vector<std::string>& words, std::string_view action) {
  const auto [succeeded, output] = try_adb(words);
  if (succeeded) return output;
  // adb writes some of its errors to standard output.
  const std::string_view first_line = trim(std::string_view(output).substr(0, output.find('\n')));
  fail(ErrorKind::kIo, "adb cannot {}: {}", action,
       first_line.empty() ? "check `adb devices`, and choose one with ANDROID_SERIAL" : first_line);
}

std::string for_shell(std::string_view word) {
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? R"('\'')" : std::string(1, c);
  return quoted + "'";
}

}  // namespace

AndroidDevice::AndroidDevice(const Path& build) {
  if (!path_exists(build / "bin/nopal") || !path_exists(build / "lib")) {
    fail(ErrorKind::kNotFound, "{} has no bin/nopal and lib; `tools/package.py android` builds them", build.string());
  }
  // An earlier build's plugins would still be found.
  run_adb({"shell", fmt::format("mkdir -p {0} && cd {0} && rm -rf bin lib && mkdir bin", folder_)}, "reach the device");
  run_adb({"push", build / "bin/nopal", folder_ + "/bin/"}, "copy the command");
  run_adb({"push", build / "lib", folder_}, "copy the libraries");
}

std::string AndroidDevice::push(const Path& file) const {
  std::string target = folder_ + "/files/" + file.filename().string();
  run_adb({"push", "--sync", std::filesystem::canonical(file), target}, "copy " + file.string());
  return target;
}

std::string AndroidDevice::describe() const {
  const char* script = "echo $(getprop ro.product.model 2>/dev/null; getprop ro.soc.model 2>/dev/null; uname -srm)";
  return std::string(trim(run_adb({"shell", script}, "reach the device")));
}

Json AndroidDevice::run(const std::vector<std::string>& arguments) const {
  std::string script = fmt::format("cd {0} && NOPAL_HOME={0}/home LD_LIBRARY_PATH={0}/lib bin/nopal", folder_);
  for (const std::string& argument : arguments) script += " " + for_shell(argument);
  Json result = Json::parse(try_adb({"shell", script + " --json"}).output, nullptr, false);
  if (result.is_object()) return result;
  fail(ErrorKind::kUnsupported, "`nopal {}` gave no result on the device; check that the build is one for it",
       arguments[0]);
}

}  // namespace nopal::cli
