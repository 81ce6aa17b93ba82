// nopal route: where a request would be answered, and why. It sends nothing.
#include <fmt/format.h>

#include "tools/cli/commands.h"
#include "tools/cli/run/request.h"
#include "tools/cli/table.h"
#include "tools/common/invocation.h"

namespace nopal::cli {
namespace {

std::string explain_route(const Json& result) {
  const Json& route = result["route"];
  Table rows;
  const auto add = [&](const char* title, const Json& value) {
    if (value.is_number()) rows.push_back({title, fmt::format("{:.3f}", value.get<double>())});
    if (value.is_string() && !value.get<std::string>().empty()) rows.push_back({title, value});
  };
  add("Answered by", route["destination"]);
  add("Cause", route["cause"]);
  add("Not sent, because", route["obstacle"]);
  add("Kind of request", route["kind"]);
  add("Confidence after the prompt", route["prompt_confidence"]);
  add(result["confidence_calibrated"] == true ? "Confidence" : "Confidence, unfitted", result["confidence"]);
  add("Threshold", result["confidence_threshold"]);
  add("Local answer", dump_json(result["response"]));
  return format_table(rows);
}

void route(Invocation& invocation) {
  Json request = {{"messages", Json::array()}, {"router", invocation.pick({"threshold"})}};
  request["router"]["dry_run"] = true;
  if (invocation.has("system")) request["messages"].push_back(message("system", invocation.text("system")));
  request["messages"].push_back(message("user", invocation.text("prompt")));
  if (invocation.configuration()["router"]["mode"] == "local") {
    invocation.console.warn(R"(the router's mode is "local", so every request stays on the device)");
  }
  const Json result = Json::parse(Session(invocation.model()).complete(dump_json(request)));
  invocation.console.end_progress();
  invocation.show(result, explain_route);
}

}  // namespace

Command route_command() {
  return {"route",
          "Show where a request would be answered, and why, without sending it",
          {model_flag(),
           required({"-p,--prompt", Flag::kText, "TEXT", "The prompt"}),
           {"--system", Flag::kText, "TEXT", "The system prompt"},
           {"--threshold", Flag::kNumber, "X", "Try this threshold; at most the configured one", 0, 1}},
          route};
}

}  // namespace nopal::cli
