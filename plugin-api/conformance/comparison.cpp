#include "plugin-api/conformance/comparison.h"

#include <algorithm>
#include <set>

#include "plugin-api/conformance/execution.h"
#include "plugin-api/conformance/isolation.h"

namespace nopal::conformance {
namespace {

constexpr double kStrictInt8State = 5e-3, kStrictHalfState = 2e-3, kStrictFloat = 1e-4, kStrictExact = 1e-5;
// The ABI bounds each op's error, and along a span they add up.
constexpr double kSpanAllowance = 2;

double op_tolerance(const npl_op& op, bool strict) {
  const std::uint32_t state = op.state != nullptr ? op.state->type : 0;
  // The keys and values that the reference rounds may differ from the plugin's by a rare unit.
  if (strict && state == NPL_I8) return kStrictInt8State;
  if (!strict || (op.weight_count > 0 && kit::has_codes(op.weights[0]->type))) return kit::tolerance(op);
  return state == NPL_F16 ? kStrictHalfState : kStrictFloat;
}

double tolerance(const Comparison& comparison, const Model& model, bool strict) {
  if (strict && comparison.exact) return kStrictExact;
  double largest = 0;
  for (const kit::Op op : model.graph.ops()) largest = std::max(largest, op_tolerance(*op, strict));
  return comparison.op == 0 ? kSpanAllowance * largest : largest;
}

}  // namespace

Verdict Comparison::operator()(const PluginUnderTest& subject) const {
  Backend reference(subject.reference);
  std::map<const Trial*, Trace> expected;
  std::set<const Trial*> declined;
  std::string decline_reason;
  bool has_run = false;
  for (const Guard guard : {Guard::kAfter, Guard::kBefore}) {
    const bool is_first = guard == Guard::kAfter;
    HostSettings settings{.threads = 3, .struct_growth = struct_growth, .features = features};
    if (!is_first) settings = {1, struct_growth, NPL_GOAL_ENERGY, NPL_PHASE_PREFILL, features};
    Backend plugin(subject.plugin, settings);
    if (features != 0 && plugin.features() == 0) return {Outcome::kDeclined, "the plugin does not offer this"};
    for (const Trial& trial : trials) {
      note_variant(trial.variant + (is_first ? "" : trial.variant.empty() ? "no ranges" : ", no ranges"));
      const Schedule schedule = fit_to(plugin.device(), trial.schedule);
      Model model(trial.build, guard);
      const Pipeline oracle(model, limits_of(schedule), reference, reference, true);
      if (is_first) model.calibrate((expected[&trial] = execute(oracle, schedule)).ranges);
      const Pipeline pipeline(model, oracle.limits(), plugin, reference);
      if (is_first && !pipeline.decline_reason().empty()) {
        declined.insert(&trial);
        decline_reason = pipeline.decline_reason();
      }
      if (!pipeline.plugin_runs_op(op)) continue;
      has_run = true;
      require_close(execute(pipeline, schedule, &oracle), expected[&trial], tolerance(*this, model, subject.strict));
    }
  }
  if (!has_run) return {Outcome::kDeclined, decline_reason};
  if (declined.empty()) return {};
  return {Outcome::kPassed,
          text("declined in ", declined.size(), " of ", trials.size(), " variants: ", decline_reason)};
}

}  // namespace nopal::conformance
