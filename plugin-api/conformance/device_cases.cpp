// What ABI 1.1 offers a device with its own memory and compiler. A plugin that uses none of it declines these cases.
#include "plugin-api/conformance/cases.h"
#include "plugin-api/conformance/comparison.h"
#include "plugin-api/conformance/decoder.h"
#include "plugin-api/conformance/execution.h"

namespace nopal::conformance {
namespace {

// The reference runs steps that the device's copy lacks, and then replaces some that it has: after a rewind, and from
// position 0, as when a saved session is restored.
Schedule steps_elsewhere() {
  return {{{{0, 0, 60, 1}}},    {{{0, 60, 7, 1}}, true}, {{{0, 67, 2, 2}}},          {{{0, 20, 49, 1, 1}}, true},
          {{{0, 69, 1, 1, 1}}}, {{{1, 0, 9, 1}}},        {{{0, 0, 70, 1, 2}}, true}, {{{0, 70, 3, 3, 2}}},
          {{{0, 70, 3, 3, 3}}}, {{{1, 9, 1, 1}}}};
}

// More than a device is likely to hold at once.
Schedule many_sequences() {
  Schedule schedule;
  for (const std::uint32_t position : {0, 3, 6}) {
    for (std::uint32_t sequence = 0; sequence < 9; ++sequence) schedule.push_back({{{sequence, position, 3, 1}}});
  }
  return schedule;
}

Verdict check_cancel(const PluginUnderTest& subject) {
  Backend reference(subject.reference), plugin(subject.plugin);
  const Model model(Decoder{codebook_format(4)}, Guard::kAfter);
  const Schedule schedule = fit_to(plugin.device(), steps_of({5}));
  const Pipeline pipeline(model, limits_of(schedule), plugin, reference);
  bool has_asked = false;
  for (const Pipeline::Stage& stage : pipeline.stages())
    has_asked |= stage.on_plugin && plugin.compile_and_cancel(*stage.span);
  if (!has_asked) return {Outcome::kDeclined, "the plugin reports no progress"};
  require_close(execute(Pipeline(model, pipeline.limits(), plugin, reference), schedule), execute(pipeline, schedule),
                1e-3);
  return {};
}

Verdict check_compiled_ahead(const PluginUnderTest& subject) {
  Backend reference(subject.reference);
  const Model model(Decoder{codebook_format(4)}, Guard::kAfter);
  CompileCache cache;
  const auto start = [&] {
    Backend plugin(subject.plugin, {.cache = &cache});
    const Schedule schedule = fit_to(plugin.device(), steps_of({5, 1}));
    return std::pair(execute(Pipeline(model, limits_of(schedule), plugin, reference), schedule),
                     std::string(plugin.device().target != nullptr ? plugin.device().target : ""));
  };
  const auto [compiled, target] = start();
  const std::size_t stores = cache.stores;
  if (stores == 0) return {Outcome::kDeclined, "the plugin stores nothing"};
  const auto [loaded, later_target] = start();
  require(target == later_target, "the device's target changed from \"", target, "\" to \"", later_target, "\"");
  require(cache.stores == stores, "compile stored again what it could have loaded");
  require_close(loaded, compiled, 1e-3);
  return {};
}

}  // namespace

void add_device_cases(Cases& cases) {
  const Decoder plain{{NPL_F16}}, hybrid{{NPL_F16}, Decoder::kHybrid};
  const std::vector<Trial> trials{{"steps elsewhere", plain, steps_elsewhere()},
                                  {"a window and a convolution", hybrid, steps_of({17, 1, 30, 1})},
                                  {"many sequences", plain, many_sequences()}};
  const std::vector<Trial> brief{{"tapped", Decoder{{NPL_F16}, Decoder::kTapped}, steps_of({7, 1})},
                                 {"hybrid", hybrid, steps_of({7, 1})}};
  cases.push_back({"device/own-copy", Comparison{.op = 0, .trials = trials, .features = kOwnCopy}});
  cases.push_back({"device/shared-memory", Comparison{.op = 0, .trials = brief, .features = kSharedMemory}});
  cases.push_back({"device/half-edges", Comparison{.op = 0, .trials = brief, .features = kHalfEdges}});
  cases.push_back({"device/together",
                   Comparison{.op = 0, .trials = {trials[0]}, .features = kOwnCopy | kSharedMemory | kHalfEdges}});
  cases.push_back({"device/cancel", check_cancel});
  cases.push_back({"device/compiled-ahead", check_compiled_ahead});
}

}  // namespace nopal::conformance
