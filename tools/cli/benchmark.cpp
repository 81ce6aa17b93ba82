// nopal benchmark: speed and memory.
#include <algorithm>
#include <map>

#include "tools/cli/android.h"
#include "tools/cli/table.h"
#include "tools/common/invocation.h"

namespace nopal::cli {
namespace {

std::string describe_speed(const Json& result, const std::string& part) {
  const auto runs = result[part + "_runs"].get<std::vector<double>>();
  if (runs.empty()) return "skipped";
  return fmt::format("{:.1f} tokens/s ({} tokens at depth {}; runs from {:.1f} to {:.1f})",
                     result[part + "_tps"].get<double>(), result[part + "_tokens"].get<int>(),
                     result["depth"].get<int>(), std::ranges::min(runs), std::ranges::max(runs));
}

std::string describe_times(const std::string& title, const Json& times) {
  double total = 0;
  for (const Json& time : times) total += time["ms"].get<double>();
  Table rows = {{title, fmt::format("{:>10}", "ms a run"), " share"}};
  for (const Json& time : times) {
    const double ms = time["ms"];
    if (ms > 0) rows.push_back({time["name"], fmt::format("{:10.2f}", ms), fmt::format("{:5.1f}%", 100 * ms / total)});
  }
  return "\n" + format_table(rows);
}

std::string describe_spans(const std::string& title, const Json& spans) {
  Table rows = {{title, fmt::format("{:>10}", "ms a run"), " calls", "copied"}};
  for (const Json& span : spans) {
    rows.push_back({span["name"], fmt::format("{:10.2f}", span["ms"].get<double>()),
                    fmt::format("{:6g}", span["runs"].get<double>()),
                    format_bytes(span["copied_bytes"].get<double>())});
  }
  return "\n" + format_table(rows);
}

std::string describe_benchmark(const Json& result) {
  std::string text = format_table({
      {"Backend", fmt::format("{} ({}), {} threads", result["backend"].get<std::string>(),
                              result["kernels"].get<std::string>(), result["threads"].get<int>())},
      {"Load", fmt::format("{:.1f} ms", result["load_ms"].get<double>())},
      {"Prefill", describe_speed(result, "prefill")},
      {"Decode", describe_speed(result, "decode")},
      {"Memory", fmt::format("{} MB at the peak, mapped pages included; {} MB private",
                             dump_json(result["ram_usage_mb"]), dump_json(result["ram_private_mb"]))},
  });
  const Json profile = result.value("profile", Json::object());
  for (const auto& part : profile.items()) {
    text += describe_times(part.key() + " by op", part.value()["ops"]);
    text += describe_times(part.key() + " by layer", part.value()["layers"]);
    text += describe_spans(part.key() + " by span", part.value()["spans"]);
  }
  return text;
}

std::string describe_android(const Json& report) {
  Table rows = {{"Device", report["device"]}};
  for (const auto& item : report["checks"].items()) {
    const Json& check = item.value();
    rows.push_back(
        {"Check", check.contains("passed")
                      ? fmt::format("{}: {} passed, {} failed, {} declined", item.key(), check["passed"].get<int>(),
                                    check["failed"].get<int>(), check["declined"].get<int>())
                      : fmt::format("{}: {}", item.key(), check.value("error", "it did not run"))});
  }
  const Json& result = report["benchmark"];
  if (result.contains("error")) rows.push_back({"Failure", result["error"]});
  return format_table(rows) + "\n" + (result.contains("error") ? "" : describe_benchmark(result));
}

// A plugin that is linked into the library is also built as a file, for this check.
Json check_on_android(const AndroidDevice& device, const Json& backends) {
  std::map<std::string, std::string> files;
  for (const Json& backend : backends) {
    const std::string name = backend["name"], path = backend["path"];
    if (backend["available"] == true) files[name] = path.empty() ? "lib/nopal/linked/libnopal_" + name + ".so" : path;
  }
  Json checks = Json::object();
  for (const auto& [name, file] : files) {
    if (name == "reference") continue;
    std::vector<std::string> words{"check-plugin", file};
    if (files.contains("reference")) words.insert(words.end(), {"--reference", files.at("reference")});
    checks[name] = device.run(words);
  }
  return checks;
}

void benchmark_on_android(Invocation& invocation) {
  for (const char* key : {"trace", "plugin_dir", "compiled"}) {
    if (invocation.has(key)) throw UsageError("--android takes none of --trace, --plugin-dir and --compiled");
  }
  // A model that is not yet a .cact file is converted here, since a phone's build cannot.
  const Path model = invocation.call(&Model::inspect)["path"].get<std::string>();
  const AndroidDevice device(invocation.text("android"));
  std::vector<std::string> words{"backends"};
  if (invocation.has("config")) words.insert(words.end(), {"--config", device.push(invocation.text("config"))});
  const Json listing = device.run(words);
  if (listing.contains("error")) fail(ErrorKind::kBackend, "on the device: {}", listing["error"].get<std::string>());

  words[0] = "benchmark";
  words.push_back(device.push(model));
  const Json flags = invocation.pick({"prefill", "decode", "depth", "runs", "profile", "threads", "backend"});
  for (const auto& flag : flags.items()) {
    words.push_back("--" + flag.key());
    if (!flag.value().is_boolean())
      words.push_back(flag.value().is_string() ? flag.value().get<std::string>() : flag.value().dump());
  }
  // The check would warm the chip, so the benchmark comes first.
  const Json result = device.run(words), checks = check_on_android(device, listing["backends"]);
  invocation.show(
      {{"device", device.describe()}, {"backends", listing["backends"]}, {"checks", checks}, {"benchmark", result}},
      describe_android);
  const auto has_failed = [](const Json& check) { return check.value("failed", 1) > 0; };
  if (result.contains("error") || std::any_of(checks.begin(), checks.end(), has_failed)) throw AlreadyReported{false};
}

void benchmark(Invocation& invocation) {
  if (invocation.has("android")) return benchmark_on_android(invocation);
  const Json request = invocation.pick({"prefill", "decode", "depth", "runs", "profile"});
  invocation.show(invocation.call(&Model::benchmark, request), describe_benchmark);
}

}  // namespace

Command benchmark_command() {
  return {"benchmark",
          "Measure speed and memory",
          {model_flag(),
           {"--prefill", Flag::kInteger, "N", "Tokens to read (default: 512); 0 skips this part"},
           {"--decode", Flag::kInteger, "N", "Tokens to write, with no drafting (default: 128); 0 skips this part"},
           {"--depth", Flag::kInteger, "N", "Tokens in the cache when each part starts (default: 0)"},
           {"--runs", Flag::kInteger, "N", "Timed runs after one to warm up (default: 3); the median counts", 1},
           {"--profile", Flag::kSwitch, "", "Show the time by op, by layer and by span"},
           {"--android", Flag::kText, "DIR",
            "Copy this Android build and the model to a device with adb; check its plugins, and measure there"}},
          benchmark};
}

}  // namespace nopal::cli
