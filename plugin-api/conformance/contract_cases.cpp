// The ABI's rules other than numerical results: a valid description, forward compatibility, and no leaks.
#include <fcntl.h>

#include <algorithm>
#include <cstring>

#include "plugin-api/conformance/comparison.h"
#include "plugin-api/conformance/decoder.h"
#include "plugin-api/conformance/encoder.h"
#include "plugin-api/conformance/execution.h"
#include "plugin-api/conformance/heap.h"
#include "plugin-api/conformance/isolation.h"

namespace nopal::conformance {
namespace {

constexpr std::uint32_t kUnknown = 9999;

// Of a private copy of the graph, so it may be written to.
template <class T>
bool make_unknown(const T* object, std::uint32_t T::* field) {
  if (object != nullptr) const_cast<T*>(object)->*field = kUnknown;
  return object != nullptr;
}

const npl_weight* first_weight(const npl_op& op) { return op.weight_count > 0 ? op.weights[0] : nullptr; }

// Changes an op to one that only a later version could ask for; false if it does not apply to this op.
struct FutureFeature {
  const char* name;
  bool (*apply)(const npl_op&);
};

constexpr FutureFeature kFutureFeatures[] = {
    {"op", [](const npl_op& op) { return make_unknown(&op, &npl_op::kind); }},
    {"revision", [](const npl_op& op) { return make_unknown(&op, &npl_op::revision); }},
    {"tensor-type", [](const npl_op& op) { return make_unknown(op.inputs[0], &npl_tensor::type); }},
    {"tensor-rows", [](const npl_op& op) { return make_unknown(op.inputs[0], &npl_tensor::rows); }},
    {"weight-type", [](const npl_op& op) { return make_unknown(first_weight(op), &npl_weight::type); }},
    {"state-kind", [](const npl_op& op) { return make_unknown(op.state, &npl_state::kind); }},
    {"state-type", [](const npl_op& op) { return make_unknown(op.state, &npl_state::type); }},
    {"function", [](const npl_op& op) {
       return op.kind == NPL_OP_ACTIVATION &&
              make_unknown(&kit::parameters<npl_activation>(op), &npl_activation::function);
     }}};

Verdict check_declines(const PluginUnderTest& subject, const FutureFeature& feature) {
  Backend plugin(subject.plugin);
  for (const Format format : {Format{NPL_F32}, Format{NPL_F16}, codebook_format(4)}) {
    for (const Decoder::Kind kind : {Decoder::kPlain, Decoder::kHybrid}) {
      const Model model(Decoder{format, kind}, Guard::kAfter);
      for (const kit::Op original : model.graph.ops()) {
        Structs structs(0);
        const npl_op& op = *structs.op(original);
        if (!feature.apply(op)) continue;
        note_variant(text("made from ", kit::op_name(original->kind)));
        require(plugin.decline_reason(op, kit::make_limits(1, 1, 1, 1)).has_value(), "query accepted an unknown ",
                feature.name);
      }
    }
  }
  return {};
}

Verdict check_unknown_extension(const PluginUnderTest& subject) {
  require(Backend(subject.plugin).extension("nopal.not-yet-invented/1") == nullptr,
          "extension did not return NULL for an unknown name");
  return {};
}

Verdict check_unknown_option(const PluginUnderTest& subject) {
  PluginFile misconfigured = subject.plugin;
  misconfigured.options.emplace_back("no_such_option", "1");
  try {
    const Backend plugin(misconfigured);
  } catch (const std::runtime_error& refusal) {
    require(std::strstr(refusal.what(), "no_such_option") != nullptr,
            "the message does not name the unknown option: ", refusal.what());
    return {};
  }
  return {Outcome::kFailed, "open accepted an unknown option"};
}

std::int64_t open_descriptors() {
  std::int64_t count = 0;
  for (int descriptor = 0; descriptor < 1024; ++descriptor) count += fcntl(descriptor, F_GETFD) != -1;
  return count;
}

Verdict check_leaks(const PluginUnderTest& subject) {
  if (!heap_counts()) return {Outcome::kDeclined, "this build cannot count allocations"};
  Backend reference(subject.reference);
  const Model half(Decoder{{NPL_F16}, Decoder::kHybrid}, Guard::kAfter),
      quantized(Decoder{codebook_format(4)}, Guard::kAfter);
  const auto run_round = [&] {
    Backend plugin(subject.plugin, {.features = kOwnCopy | kSharedMemory});
    const Schedule schedule = fit_to(plugin.device(), steps_of({2}));
    for (const Model* model : {&half, &quantized}) {
      const Pipeline pipeline(*model, limits_of(schedule), plugin, reference);
      execute(pipeline, schedule);
      if (pipeline.stages().back().on_plugin && model == &half)
        plugin.compile_and_cancel(*pipeline.stages().back().span);
    }
  };
  // What is allocated once, on first use, is no leak.
  constexpr int kWarmUps = 2, kRounds = 8;
  for (int i = 0; i < kWarmUps; ++i) run_round();
  const std::int64_t blocks_before = heap_counts()->live_blocks, descriptors_before = open_descriptors();
  for (int i = 0; i < kRounds; ++i) run_round();
  const std::int64_t blocks = heap_counts()->live_blocks - blocks_before,
                     descriptors = open_descriptors() - descriptors_before;
  require(blocks < kRounds && descriptors < kRounds, "leaked ", blocks, " blocks of memory and ", descriptors,
          " file descriptors in ", kRounds, " rounds of open, compile, run, release and close");
  return {};
}

Verdict measure_speed(const PluginUnderTest& subject, Format format, std::uint32_t tokens) {
  constexpr std::uint32_t kWidth = 512;
  Backend reference(subject.reference), plugin(subject.plugin);
  const Model model([=](Model& m) { m.graph.matmul(m.input(kWidth), m.matrix(format, kWidth, kWidth)); },
                    Guard::kAfter);
  const Schedule schedule = fit_to(plugin.device(), steps_of({tokens, tokens, tokens}));
  const Pipeline pipeline(model, limits_of(schedule), plugin, reference),
      oracle(model, pipeline.limits(), reference, reference);
  if (!pipeline.plugin_runs_op()) return {Outcome::kDeclined, pipeline.decline_reason()};
  const auto best_seconds = [&](const Pipeline& timed) {
    const Step& step = schedule.front();
    const std::vector<double> seconds = execute(timed, {step, step, step}).step_seconds;
    return *std::min_element(seconds.begin(), seconds.end());
  };
  const double seconds = best_seconds(pipeline);
  return {Outcome::kPassed, text(seconds * 1e3, " ms for ", pipeline.limits().tokens, " by ", kWidth, " by ", kWidth,
                                 " on one thread, ", best_seconds(oracle) / seconds, " times the reference's speed")};
}

void require_buckets(const char* name, const std::uint32_t* buckets, std::uint32_t count) {
  if (count == 0) return;
  require(buckets != nullptr && buckets[0] > 0 &&
              std::adjacent_find(buckets, buckets + count, std::greater_equal()) == buckets + count,
          "the ", name, " buckets are not positive and ascending");
}

}  // namespace

Verdict check_load(const PluginUnderTest& subject) {
  const npl_plugin& plugin = load_plugin(subject.plugin.path);
  const std::string name = plugin.name;
  require(!name.empty() && std::none_of(name.begin(), name.end(), [](char c) { return c >= 'A' && c <= 'Z'; }),
          "the name \"", name, "\" is empty or not in lower case");
  return {Outcome::kPassed, text(name, " ", plugin.version, ", ABI ", plugin.abi_major, ".", plugin.abi_minor)};
}

Verdict check_open(const PluginUnderTest& subject) {
  const Backend plugin(subject.plugin);
  const npl_device& device = plugin.device();
  require(device.kind >= NPL_DEVICE_CPU && device.kind <= NPL_DEVICE_EMULATOR, "open gave the unknown device kind ",
          device.kind);
  require(device.description != nullptr && device.description[0] != 0, "open gave no description of the device");
  require(device.edge_type == 0 || device.edge_type == NPL_F32 || device.edge_type == NPL_F16,
          "open gave the unknown edge type ", device.edge_type);
  require_buckets("token", device.token_buckets, device.token_bucket_count);
  require_buckets("context", device.context_buckets, device.context_bucket_count);
  return {Outcome::kPassed, device.description};
}

void add_contract_cases(Cases& cases) {
  Comparison larger_structs{.op = 0, .struct_growth = 40};
  for (const Decoder& decoder : all_decoders()) {
    larger_structs.trials.push_back({decoder.name(), decoder, {{{{0, 0, 3, 1}, {1, 0, 2, 2}}}}});
  }
  larger_structs.trials.push_back({"encoder", Encoder{{NPL_F16}}, whole_sequences()});
  cases.push_back({"versions/larger-structs", larger_structs});
  for (const FutureFeature& feature : kFutureFeatures) {
    cases.push_back({text("versions/unknown-", feature.name),
                     [&](const PluginUnderTest& s) { return check_declines(s, feature); }});
  }
  cases.push_back({"versions/unknown-extension", check_unknown_extension});
  cases.push_back({"unknown-option", check_unknown_option});
  cases.push_back({"leaks", check_leaks});
  for (const Format format : {Format{NPL_F16}, codebook_format(4)}) {
    cases.push_back(
        {"speed/decode/" + format.name(), [=](const PluginUnderTest& s) { return measure_speed(s, format, 1); }});
    cases.push_back(
        {"speed/prefill/" + format.name(), [=](const PluginUnderTest& s) { return measure_speed(s, format, 16); }});
  }
}

}  // namespace nopal::conformance
