// The nopal command. It reaches the runtime only through nopal.hpp.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "support/encoding.h"
#include "tools/cli/arguments.h"
#include "tools/cli/commands.h"
#include "tools/common/invocation.h"
#include "tools/common/signals.h"
#include "tools/server/serve.h"

namespace nopal::cli {
namespace {

constexpr int kSucceeded = 0, kFailed = 1, kWrongUsage = 2;

std::vector<Flag> global_flags() {
  return {
      {"--json", Flag::kSwitch, "", "Print the result as one JSON value"},
      {"--config", Flag::kText, "FILE", "The TOML configuration (default: $NOPAL_CONFIG)"},
      {"--home", Flag::kText, "DIR", "Where models, indexes and caches are kept (default: $NOPAL_HOME)"},
      {"--encoding", Flag::kText, "NAME",
       "The encoding of text files and piped input that are not UTF-8, such as cp1252"},
      {"--threads", Flag::kInteger, "N", "Threads to compute with (default: one for each fast core)", 1, 1024},
      {"--backend", Flag::kText, "NAME", "Use this backend, with the CPU for what it declines"},
      {"--plugin-dir", Flag::kTexts, "DIR", "Look for plugins here first; may be repeated"},
      {"--compiled", Flag::kTexts, "FILE", "Load what `nopal compile` wrote; may be repeated"},
      {"--trace", Flag::kText, "FILE", "Write a timeline that Perfetto reads"},
  };
}

void check_encoding(const std::string& name) {
  try {
    require_known_encoding(name);
  } catch (const Error& error) {
    throw UsageError(error.what());
  }
}

void dispatch(Invocation& invocation, std::span<const char* const> words) {
  const Command commands[] = {
      run_command(),          transcribe_command(), embed_command(),        search_command(),   serve_command(),
      calibrate_command(),    convert_command(),    optimize_command(),     download_command(), list_command(),
      remove_command(),       inspect_command(),    verify_command(),       tokenize_command(), template_command(),
      score_command(),        benchmark_command(),  backends_command(),     plan_command(),     compile_command(),
      check_plugin_command(), route_command(),      check_config_command(), prepare_command(),  doctor_command()};
  // A usage error must be reported as JSON too, before the flags have been parsed.
  if (std::ranges::count(words, std::string_view("--json")) > 0) invocation.arguments["json"] = true;

  const std::vector<Flag> flags = global_flags();
  const CommandLine line = parse(static_cast<int>(words.size()), words.data(), flags, commands);
  if (line.command == nullptr) return invocation.console.write(line.help);
  invocation.arguments = read_arguments(line);
  if (invocation.has("encoding")) check_encoding(invocation.text("encoding"));
  line.command->run(invocation);
}

// Otherwise the first file that is opened would take a closed stream's descriptor, and receive the output.
void hold_closed_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

int run(std::span<const char* const> words) {
  hold_closed_streams();
  handle_signals();
  Invocation invocation;
  try {
    dispatch(invocation, words);
    return kSucceeded;
  } catch (const OutputClosed&) {
    return kSucceeded;
  } catch (const AlreadyReported& failure) {
    return failure.is_wrong_usage ? kWrongUsage : kFailed;
  } catch (const UsageError& error) {
    invocation.report_failure(error);
    return kWrongUsage;
  } catch (const std::exception& error) {
    invocation.report_failure(error);
  }
  return kFailed;
}

}  // namespace
}  // namespace nopal::cli

int main(int argc, char** argv) { return nopal::cli::run({argv, argv + argc}); }
