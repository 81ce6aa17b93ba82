// nopal calibrate: fits a model's confidence, and picks the threshold for a hand-off.
#include <sstream>

#include "tools/cli/input.h"
#include "tools/cli/routing/plot.h"
#include "tools/cli/table.h"
#include "tools/common/invocation.h"

namespace nopal::cli {
namespace {

Json read_questions(const Invocation& invocation, const Path& path) {
  std::istringstream lines(read_text_file(invocation, path));
  Json questions = Json::array();
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    const std::string where = fmt::format("{}:{}", path.string(), ++number);
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    const Json value = parse_json(line, where);
    const JsonFields fields(value, where);
    questions.push_back({{"question", fields.string("question")}, {"answers", value.value("answers", Json())}});
    if (fields.find("answers") != nullptr && fields.strings("answers").empty())
      fields.reject("answers", "a list of at least one answer");
  }
  return questions;
}

std::string percent(const Json& share) { return fmt::format("{:5.1f}%", 100 * share.get<double>()); }

std::string describe_auroc(const Json& result) {
  if (result["auroc"].is_null()) return "unknown: it needs two right and two wrong answers";
  const Json& interval = result["auroc_interval"];
  return fmt::format("{:.3f} (95% interval {:.3f} to {:.3f}); unfitted, {:.3f}", result["auroc"].get<double>(),
                     interval[0].get<double>(), interval[1].get<double>(), result["unfitted_auroc"].get<double>());
}

std::string describe(const Json& result) {
  const bool asked = result["cloud_asked"];
  Table curve = {{"Handed off", "Threshold", "Local and wrong", asked ? "Right" : "Right, at best", "At random"}};
  for (const Json& point : result["curve"]) {
    curve.push_back({percent(point["handoff_rate"]), fmt::format("{:.3f}", point["threshold"].get<double>()),
                     percent(point["error"]), percent(point["quality"]), percent(point["random_quality"])});
  }
  const Json& chosen = result["at_threshold"];
  Table summary = {
      {"Held out", fmt::format("{} questions, of which the model got {:.1f}% right",
                               result["held_out_questions"].get<int>(), 100 * result["accuracy"].get<double>())},
      {"AUROC", describe_auroc(result)},
      {"Calibration error", fmt::format("{:.3f}", result["calibration_error"].get<double>())},
      {"Threshold", fmt::format("{}: {:.1f}% handed off, and {:.1f}% answered locally and wrongly",
                                result["threshold"].get<double>(), 100 * chosen["handoff_rate"].get<double>(),
                                100 * chosen["error"].get<double>())}};
  for (const auto& [title, key] : {std::pair("Guarantee", "guarantee"), {"Saved", "path"}, {"Plot", "plot"}}) {
    if (result[key].is_string()) summary.push_back({title, result[key]});
  }
  return format_table(curve) + "\n" + format_table(summary);
}

// By default the plot lies beside the calibration, if one was saved.
Json save_plot(const Json& result, Path path) {
  if (path.empty() && result["path"].is_null()) return {};
  if (path.empty()) path = Path(result["path"].get<std::string>()).replace_extension(".svg");
  const auto point_of = [](const Json& point) { return CurvePoint{point["handoff_rate"], point["quality"]}; };
  std::vector<CurvePoint> curve;
  for (const Json& point : result["curve"]) curve.push_back(point_of(point));
  write_file_atomically(path, plot_handoff_curve(curve, point_of(result["at_threshold"]), result["cloud_asked"]));
  return path.string();
}

void calibrate(Invocation& invocation) {
  const bool has_target = invocation.has("max_handoff") || invocation.has("max_error");
  if (invocation.has("max_handoff") && invocation.has("max_error"))
    throw UsageError("give --max-handoff or --max-error, not both");
  if (!invocation.has("data") && !has_target) {
    throw UsageError("give questions with --data, or move the saved threshold with --max-handoff or --max-error");
  }
  // A path that cannot be written should fail now, not after minutes of work.
  if (invocation.has("plot")) const AtomicFile trial(invocation.text("plot"));

  Json request = invocation.pick({"system", "max_tokens", "max_handoff", "max_error"});
  request["check"] = invocation.has("check");
  request["ask_cloud"] = invocation.has("ask_cloud");
  if (invocation.has("data")) request["questions"] = read_questions(invocation, invocation.text("data"));
  Json result = invocation.call(&Model::calibrate, request);
  invocation.console.end_progress();
  result["plot"] = save_plot(result, invocation.text("plot"));
  invocation.show(result, describe);
}

}  // namespace

Command calibrate_command() {
  return {"calibrate",
          "Refine a model's confidence with your questions, and pick the threshold for a hand-off",
          {model_flag(),
           {"--data", Flag::kText, "FILE",
            "JSON lines of a question, and its answers if they are known; a third are held out"},
           {"--system", Flag::kText, "TEXT", "The system prompt that your app uses"},
           {"--max-tokens", Flag::kInteger, "N", "The start of each answer that is judged (default: 24)", 1, 4096},
           {"--max-handoff", Flag::kNumber, "SHARE", "Hand off at most this share of questions (default: 0.3)", 0, 1},
           {"--max-error", Flag::kNumber, "SHARE",
            "Or: answer at most this share locally and wrongly, at 95% confidence", 0, 1},
           {"--check", Flag::kSwitch, "", "Try the saved calibration on all the questions, and change nothing"},
           {"--ask-cloud", Flag::kSwitch, "", "Send the questions to the cloud, to learn where it does better"},
           {"--plot", Flag::kText, "FILE", "Where to write the curve as SVG (default: beside the calibration)"}},
          calibrate};
}

}  // namespace nopal::cli
