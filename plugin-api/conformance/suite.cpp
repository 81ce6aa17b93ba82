#include "plugin-api/conformance/suite.h"

#include <algorithm>

#include "plugin-api/conformance/isolation.h"

namespace nopal::conformance {
namespace {

bool is_prerequisite(const Case& candidate) { return candidate.name == "load" || candidate.name == "open"; }

Cases select_cases(const std::string& filter) {
  Cases cases{{"load", check_load}, {"open", check_open}};
  for (const auto add : {add_matrix_cases, add_row_cases, add_attention_cases, add_span_cases, add_cpu_cases,
                         add_device_cases, add_contract_cases}) {
    add(cases);
  }
  const auto matches = [&](const Case& candidate) { return candidate.name.find(filter) != std::string::npos; };
  if (std::none_of(cases.begin(), cases.end(), matches)) {
    throw std::invalid_argument(text("no case has \"", filter, "\" in its name"));
  }
  std::erase_if(cases, [&](const Case& candidate) { return !is_prerequisite(candidate) && !matches(candidate); });
  return cases;
}

void require_reference(const Request& request) {
  const PluginFile& reference = request.subject.reference;
  const Verdict verdict = isolate([&] { return check_open({reference}); }, request.time_limit).verdict;
  if (verdict.outcome == Outcome::kPassed) return;
  throw std::invalid_argument(text("the reference ", verdict.detail, "; name a working one with --reference"));
}

}  // namespace

std::size_t Report::count(Outcome outcome) const {
  return std::count_if(results.begin(), results.end(), [&](const Result& r) { return r.verdict.outcome == outcome; });
}

Report run_suite(const Request& request, const std::function<void(const Result&)>& on_result) {
  const Cases cases = select_cases(request.filter);
  require_reference(request);
  Report report;
  for (const Case& next : cases) {
    const auto work = [&] { return next.check(request.subject); };
    auto [verdict, hung] = request.in_process ? Isolated{attempt(work)} : isolate(work, request.time_limit);
    if (next.name == "open" && verdict.outcome == Outcome::kPassed) report.device = verdict.detail;
    if (verdict.outcome == Outcome::kUnavailable) {
      if (next.name == "open") {
        report.unavailable = verdict.detail;
      } else {
        verdict = {Outcome::kFailed, "opened before, but is now unavailable: " + verdict.detail};
      }
    }
    on_result(report.results.emplace_back(Result{next.name, verdict}));
    // Every later case would fail in the same way, or take as long.
    if (hung || (is_prerequisite(next) && verdict.outcome != Outcome::kPassed)) break;
  }
  report.not_run = cases.size() - report.results.size();
  return report;
}

}  // namespace nopal::conformance
