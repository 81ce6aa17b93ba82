// hub_driver home | list | source MODEL | resolve MODEL | remove MODEL
//
// The store with a toy importer, whose "conversion" holds the source's name and path. Results go to standard output,
// and events to standard error. The environment can ask for more:
//   CANCEL_AT=STAGE    cancel at that stage's first report
//   PAUSE_CONVERSION   a conversion waits for a line of input
//   NO_CONVERTER       as in a build without conversion
#include <cstdio>
#include <cstdlib>

#include "hub/store.h"
#include "support/json.h"

namespace nopal::hub {
namespace {

class PrintingReporter : public Reporter {
 public:
  void progress(std::string_view stage, double done, double total) override {
    const char* cancel_at = std::getenv("CANCEL_AT");
    if (cancel_at != nullptr && stage == cancel_at) fail(ErrorKind::kCancelled, "cancelled");
    fmt::print(stderr, "progress: {} {:.0f} {:.0f}\n", stage, done, total);
  }
  void warn(std::string_view message) override { fmt::print(stderr, "warning: {}\n", message); }
};

void check_config(const Json& config) {
  const std::string type = JsonFields(config, "config.json").string("model_type");
  if (type != "llama") fail(ErrorKind::kUnsupported, "{} is not supported", type);
}

void convert(const Path& source, const std::string& source_name, const Path& output) {
  fmt::print(stderr, "converting: {}\n", source_name);
  if (std::getenv("PAUSE_CONVERSION") != nullptr && std::getchar() == EOF) fail(ErrorKind::kIo, "conversion failed");
  write_file_atomically(output, fmt::format("{}\n{}", source_name, source.string()));
}

bool reads_projector(const Path& file) { return read_file(file).ends_with("sees"); }

void run(std::string_view command, std::string_view model) {
  const bool converts = std::getenv("NO_CONVERTER") == nullptr;
  const Store store(default_home(), converts ? Importer{check_config, convert, reads_projector} : Importer{});
  PrintingReporter reporter;
  if (command == "home") {
    fmt::print("{}", default_home().string());
  } else if (command == "source") {
    fmt::print("{}", store.source(model, reporter).string());
  } else if (command == "resolve") {
    fmt::print("{}", store.resolve(model, reporter).string());
  } else if (command == "remove") {
    fmt::print("{}", store.remove(model));
  } else if (command == "list") {
    for (const Entry& entry : store.list()) {
      const char* state = entry.unfinished ? "unfinished" : entry.converted ? "converted" : "downloaded";
      fmt::print("{}\t{}\t{}\t{}\n", entry.name, state, entry.bytes, entry.path.string());
    }
  } else {
    fail(ErrorKind::kInvalidArgument, "unknown command {}", command);
  }
}

}  // namespace
}  // namespace nopal::hub

int main(int argc, char** argv) {
  try {
    nopal::hub::run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
    return 0;
  } catch (const nopal::Error& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
