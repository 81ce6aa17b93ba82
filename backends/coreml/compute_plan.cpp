#include "backends/coreml/compute_plan.h"

#include <future>
#include <set>

namespace nopal::coreml {
namespace {

Retained load_plan(const Runtime& runtime, Object url, Object configuration) {
  std::promise<Retained> promise;
  std::future<Retained> plan = promise.get_future();
  // It runs on a thread of Core ML's, and this one may return as soon as the value is set.
  const auto receive = [&](Object loaded, Object /*error*/) {
    std::promise(std::move(promise)).set_value(runtime.retain(loaded));
  };
  auto block = runtime.block<Object, Object>(receive);
  runtime.send(runtime.find_class(api::kLoadPlan), api::kLoadPlan, url, configuration, block.object());
  return plan.get();
}

}  // namespace

std::string ops_off_the_engine(const Runtime& runtime, Object url, Object configuration, const std::string& function) {
  if (runtime.find_class(api::kLoadPlan) == nullptr) return "";
  const Pool pool = runtime.pool();
  const Retained plan = load_plan(runtime, url, configuration);
  Object functions =
      runtime.send(runtime.send(runtime.send(plan.get(), api::kStructure), api::kProgram), api::kFunctions);
  Object operations = runtime.send(
      runtime.send(runtime.send(functions, api::kLookUp, runtime.string(function)), api::kBody), api::kOperations);

  std::size_t placed = 0, off = 0;
  std::set<std::string> kinds;
  for (api::Size i = 0; i < runtime.send(operations, api::kCount); ++i) {
    Object operation = runtime.send(operations, api::kElement, i);
    Object device = runtime.send(runtime.send(plan.get(), api::kUsage, operation), api::kPreferredDevice);
    if (device == nullptr) continue;  // a constant
    ++placed;
    if (runtime.is_neural_engine(device)) continue;
    ++off;
    kinds.insert(runtime.text(runtime.send(operation, api::kOperatorName)));
  }
  if (off == 0) return "";
  std::string names;
  for (const std::string& kind : kinds) names.append(names.empty() ? "" : ", ").append(kind);
  return "Core ML runs " + std::to_string(off) + " of a graph's " + std::to_string(placed) +
         " ops off the Neural Engine (" + names + "); `nopal plan --measure` shows whether it is still faster";
}

}  // namespace nopal::coreml
