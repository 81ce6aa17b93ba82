// nopal backends, plan and compile: what can run a model, and what will.
#include <algorithm>

#include "tools/cli/placement.h"
#include "tools/cli/table.h"
#include "tools/common/invocation.h"

namespace nopal::cli {
namespace {

void backends(Invocation& invocation) {
  invocation.show(invocation.call(&Runtime::backends), [&](const Json& result) {
    if (result["backends"].empty())
      invocation.console.warn("no plugins were found; reinstall them, or give --plugin-dir");
    return format_backends(result["backends"]);
  });
}

// Neighbours with the same backend and reason share a row.
void add_phase(Table& rows, const std::string& phase, const Json& layers) {
  for (std::size_t first = 0, end = 0; first < layers.size(); first = end) {
    const Json& choice = layers[first];
    while (end < layers.size() && layers[end]["backend"] == choice["backend"] &&
           layers[end]["reason"] == choice["reason"]) {
      ++end;
    }
    std::string range = choice["layer"];
    if (end - first > 1) range += " to " + layers[end - 1]["layer"].get<std::string>();
    rows.push_back({phase, range, choice["backend"], choice["reason"]});
  }
}

// A row for each backend, with a column for each layer.
void draw_phase(Table& rows, const std::string& phase, const Json& layers) {
  std::vector<Json> drawn;
  for (const Json& choice : layers) {
    if (std::ranges::count(drawn, choice["backend"]) > 0) continue;
    std::string strip;
    for (const Json& layer : layers) strip += layer["backend"] == choice["backend"] ? '#' : '.';
    rows.push_back({drawn.empty() ? phase : "", choice["backend"], strip});
    drawn.push_back(choice["backend"]);
  }
}

void plan(Invocation& invocation) {
  invocation.show(invocation.call(&Model::plan, invocation.pick({"measure"})), format_plan);
}

void compile(Invocation& invocation) {
  invocation.show(invocation.call(&Model::compile, invocation.pick({"output"})), [](const Json& result) {
    std::string text =
        fmt::format("wrote {} ({})\n", result.value("path", ""), format_bytes(result.value("bytes", 0.0)));
    for (const Json& target : result["targets"])
      text += fmt::format("  {} {}\n", target.value("backend", ""), target.value("description", ""));
    return text;
  });
}

}  // namespace

std::string format_backends(const Json& backends) {
  std::string text;
  for (const Json& backend : backends) {
    const bool available = backend["available"];
    const Json failure = backend.value("last_failure", Json());
    text += fmt::format("{}: {} ({})\n  {}\n", backend.value("name", ""),
                        !available          ? "unavailable"
                        : failure.is_null() ? "available"
                                            : "available, but it has failed",
                        backend.value(available ? "description" : "reason", ""), backend.value("path", ""));
    if (!failure.is_null())
      text += fmt::format("  at {} it {}\n", failure.value("time", ""), failure.value("reason", ""));
  }
  return text;
}

std::string format_plan(const Json& plan) {
  Table picture, rows = {{"Phase", "Layers", "Backend", "Reason"}};
  for (const char* phase : {"prefill", "decode"}) {
    draw_phase(picture, phase, plan[phase]);
    add_phase(rows, phase, plan[phase]);
  }
  return format_table(picture) + "\n" + format_table(rows);
}

Command backends_command() {
  return {
      "backends",
      "Show every plugin, and why it is or is not usable",
      {{"--retry", Flag::kSwitch, "", "Lift quarantines, and try again the plugins that crashed, hung or were wrong"}},
      backends};
}

Command plan_command() {
  return {"plan",
          "Show which backend runs each layer, and why",
          {model_flag(),
           {"--measure", Flag::kSwitch, "", "Time the backends on this device first; later runs use the times"}},
          plan};
}

Command compile_command() {
  return {"compile",
          "Compile a model for an accelerator ahead of time, into a file to ship",
          {model_flag(),
           required({"-o,--output", Flag::kText, "FILE", "The file to write"}),
           {"--context", Flag::kInteger, "N", "The context that the app will ask for (default: the model's)", 1}},
          compile};
}

}  // namespace nopal::cli
