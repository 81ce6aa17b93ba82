// nopal check-config, prepare and doctor: an integrator's commands, which go by the configuration file.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "support/file.h"
#include "tools/cli/commands.h"
#include "tools/cli/placement.h"
#include "tools/cli/table.h"
#include "tools/common/invocation.h"

namespace nopal::cli {
namespace {

constexpr const char* kWithoutConverting = R"({"convert": false})";

std::string shown(const Json& value, const char* if_null = "the default") {
  return value.is_null() ? if_null : value.is_string() ? value.get<std::string>() : dump_json(value);
}

// Gives each pin the backend that it means on this device, or null.
void choose_backends(Json& pins, const Json& backends) {
  for (Json& pin : pins) {
    const Json& choices = pin["backend"];
    const auto found = std::find_if(choices.begin(), choices.end(), [&](const Json& name) {
      return std::any_of(backends.begin(), backends.end(),
                         [&](const Json& backend) { return backend["name"] == name && backend["available"] == true; });
    });
    Json chosen = found != choices.end() ? *found : Json();
    pin["chosen"] = std::move(chosen);
  }
}

// It uses no network, and converts nothing.
void check_model(Invocation& invocation, const std::string& name, const Json& budget, Json& model) {
  const std::string source = model["source"];
  const Json stored = invocation.call(&Runtime::list)["models"],
             catalog = invocation.call(&Runtime::list, {{"catalog", true}})["catalog"];
  const auto named =
      std::find_if(catalog.begin(), catalog.end(), [&](const Json& entry) { return entry["name"] == source; });
  const Json id = named != catalog.end() ? (*named)["id"] : Json(source);
  const bool is_hub_id = !Path(source).is_absolute() && id.get<std::string>().find('/') != std::string::npos;
  model["state"] = "not downloaded";
  if (is_hub_id && std::none_of(stored.begin(), stored.end(), [&](const Json& entry) {
        return entry["name"] == id && entry["state"] != "unfinished";
      }))
    return;
  try {
    const Json file = Json::parse(Model(invocation.runtime(), name, kWithoutConverting).inspect());
    model.update({{"state", file["format_version"].is_null() ? "not converted" : "ready"},
                  {"kind", file["kind"]},
                  {"bytes", file["bytes"]}});
    if (model["state"] == "ready" && budget.is_number() && file["bytes"] > budget)
      model.update({{"state", "error"}, {"error", "its file is larger than memory_mb"}});
  } catch (const Exception& error) {
    model.update({{"state", "error"}, {"error", error.what()}});
  }
}

Json checked_configuration(Invocation& invocation) {
  Json configuration = invocation.configuration();
  const Json runtime = invocation.call(&Runtime::backends);
  configuration.update({{"threads", runtime["threads"]}, {"backends", runtime["backends"]}});
  choose_backends(configuration["pins"], runtime["backends"]);
  for (const auto& entry : configuration["models"].items()) {
    choose_backends(entry.value()["pins"], runtime["backends"]);
    check_model(invocation, entry.key(), runtime["memory"]["budget_bytes"], entry.value());
  }
  return configuration;
}

void add_pins(Table& rows, const Json& pins) {
  for (const Json& pin : pins) {
    rows.push_back(
        {"  pin", fmt::format("layers {}, {}: {}", shown(pin["layers"]), shown(pin["phase"], "both phases"),
                              pin["chosen"].is_null()
                                  ? fmt::format("none of {} is here",
                                                fmt::join(pin["backend"].get<std::vector<std::string>>(), ", "))
                                  : shown(pin["chosen"]))});
  }
}

std::string format_configuration(const Json& configuration) {
  const Json &server = configuration["server"], &log = configuration["log"];
  Table rows = {
      {"File", shown(configuration["file"], "none")},
      {"Home", shown(configuration["home"], "none")},
      {"Threads", shown(configuration["threads"])},
      {"Memory", configuration["memory_mb"].is_null() ? "no budget"
                                                      : format_bytes(configuration["memory_mb"].get<double>() * 1e6)},
      {"Router", shown(configuration["router"]["mode"])},
      {"Server", fmt::format("{}:{}, with the key in ${}", shown(server["host"], "127.0.0.1"),
                             shown(server["port"], "8080"), shown(server["api_key_env"], "NOPAL_API_KEY"))},
      {"Log", log["level"] == "off"
                  ? "off"
                  : fmt::format("{}, to {}", shown(log["level"]), shown(log["file"], "standard error"))}};
  if (!configuration["pins"].empty()) rows.push_back({"Every model", ""});
  add_pins(rows, configuration["pins"]);
  for (const auto& entry : configuration["models"].items()) {
    const Json& model = entry.value();
    rows.push_back({"Model " + entry.key(),
                    fmt::format("{}: {}{}", shown(model["source"]), model.value("error", model.value("state", "")),
                                model["preload"] == true ? "; loaded at start" : "")});
    for (const char* key : {"context", "draft_model", "sampling"}) {
      if (!model[key].empty()) rows.push_back({fmt::format("  {}", key), shown(model[key])});
    }
    add_pins(rows, model["pins"]);
  }
  for (const auto& entry : configuration["indexes"].items()) {
    rows.push_back({"Index " + entry.key(),
                    fmt::format("{}, embedded by {}", shown(entry.value()["path"]), shown(entry.value()["model"]))});
  }
  return format_table(rows) + "\n" + format_backends(configuration["backends"]);
}

void require_file(const Invocation& invocation) {
  if (invocation.configuration()["file"].is_null())
    throw UsageError("name a configuration with --config, or in NOPAL_CONFIG");
}

void check_config(Invocation& invocation) {
  require_file(invocation);
  const Json configuration = checked_configuration(invocation);
  invocation.show(configuration, format_configuration);
  bool has_failed = false;
  for (const auto& entry : configuration["models"].items()) {
    if (!entry.value().contains("error")) continue;
    invocation.console.note(fmt::format("nopal: models.{}: {}", entry.key(), entry.value().value("error", "")));
    has_failed = true;
  }
  if (has_failed) throw AlreadyReported{false};
}

void prepare(Invocation& invocation) {
  require_file(invocation);
  const Json prepared = invocation.call(&Runtime::prepare, invocation.pick({"measure"}));
  invocation.console.end_progress();
  invocation.show(prepared, [](const Json& result) {
    Table rows;
    for (const char* list : {"models", "indexes"}) {
      for (const Json& item : result[list]) rows.push_back({item["name"], item["path"]});
    }
    return format_table(rows);
  });
}

Json describe_system() {
  utsname names{};
  uname(&names);
  return {{"nopal", version()},
          {"system", fmt::format("{} {} on {}", names.sysname, names.release, names.machine)},
          {"cores", std::thread::hardware_concurrency()},
          {"memory_bytes", static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE)}};
}

Json describe_caches(const Json& home) {
  Json caches = Json::object();
  if (home.is_null()) return caches;
  for (const char* name :
       {"models", "indexes", "prepared", "router", "backends/compiled", "backends/measurements", "backends/verdicts"}) {
    std::uint64_t files = 0, bytes = 0;
    std::error_code error, gone;
    for (std::filesystem::recursive_directory_iterator entry(Path(home.get<std::string>()) / name, error), end;
         !error && entry != end; entry.increment(error)) {
      const std::uint64_t size = entry->file_size(gone);
      files += gone ? 0 : 1;
      bytes += gone ? 0 : size;
    }
    caches[name] = {{"files", files}, {"bytes", bytes}};
  }
  return caches;
}

std::string format_report(const Json& report) {
  const Json& system = report["system"];
  std::string text = fmt::format("Nopal {}\n{}, with {} cores and {} of memory\n\n{}", shown(system["nopal"]),
                                 shown(system["system"]), shown(system["cores"]), format_bytes(system["memory_bytes"]),
                                 report["configuration"].is_string() ? shown(report["configuration"]) + "\n"
                                                                     : format_configuration(report["configuration"]));
  for (const auto& entry : report["plans"].items()) {
    text += fmt::format("\nPlan of {}\n{}", entry.key(),
                        entry.value().is_string() ? shown(entry.value()) + "\n" : format_plan(entry.value()));
  }
  Table rows = {{"Home", report["home_is_writable"] == true ? "writable" : "read-only, or missing"}};
  for (const auto& entry : report["caches"].items()) {
    rows.push_back({"  " + entry.key(),
                    fmt::format("{} files, {}", shown(entry.value()["files"]), format_bytes(entry.value()["bytes"]))});
  }
  return text + "\n" + format_table(rows);
}

// What fails goes into the report, since that is when one is wanted.
void doctor(Invocation& invocation) {
  Json report = {{"system", describe_system()},
                 {"plans", Json::object()},
                 {"caches", Json::object()},
                 {"home_is_writable", false}};
  try {
    const Json configuration = checked_configuration(invocation);
    Json names = invocation.arguments.value("model", Json::array());
    for (const auto& entry : configuration["models"].items()) {
      if (entry.value()["state"] == "ready") names.push_back(entry.key());
    }
    for (const std::string name : names) {
      try {
        report["plans"][name] = Json::parse(Model(invocation.runtime(), name, kWithoutConverting).plan());
      } catch (const Exception& error) {
        report["plans"][name] = error.what();
      }
    }
    report.update({{"configuration", configuration},
                   {"caches", describe_caches(configuration["home"])},
                   {"home_is_writable", access(shown(configuration["home"], "").c_str(), W_OK) == 0}});
    report["configuration"]["backends"] =
        invocation.call(&Runtime::backends)["backends"];  // with what planning has found
  } catch (const Exception& error) {
    report["configuration"] = error.what();
  }
  invocation.show(report, format_report);
}

}  // namespace

Command check_config_command() {
  return {"check-config", "Check a configuration, and show what it means on this device", {}, check_config};
}

Command prepare_command() {
  return {"prepare",
          "Fill the home with all that a configuration needs, for a read-only image",
          {{"--measure", Flag::kSwitch, "", "Time the backends too; only on hardware like the device's"}},
          prepare};
}

Command doctor_command() {
  return {"doctor",
          "Print one report to attach to a bug",
          {{"[MODEL]", Flag::kTexts, "", "Models to plan, beside those of the configuration"}},
          doctor};
}

}  // namespace nopal::cli
