// MediaTek's APU, through the Neuron adapter.
#include "backends/npu/plugin.h"

#include <algorithm>

#include "backends/neuropilot/network.h"
#include "backends/npu/chip.h"
#include "backends/npu/formulas.h"
#include "plugin-api/kit/ops.h"

namespace nopal::neuropilot {
namespace {

// MediaTek states no limit, so this is Core ML's.
constexpr std::uint64_t kMaxSpanBytes = 1'000'000'000;

// The next form that would change one of the graph's matrices.
std::optional<Packing> wider_packing(const npu::Graph& graph, Packing packing) {
  unsigned narrowest = 16;
  for (const npu::Value& value : graph.values) {
    if (value.constant == nullptr || !value.constant->is_quantized()) continue;
    narrowest = std::min(narrowest, npu::device_bits(*value.constant->matrix()));
  }
  if (packing == Packing::kFloats || narrowest == 16) return std::nullopt;
  return packing == Packing::kInt4 && narrowest == 4 ? Packing::kInt8 : Packing::kFloats;
}

std::uint32_t function_of(const npl_op& op) {
  return op.kind == NPL_OP_ACTIVATION ? kit::parameters<npl_activation>(op).function : 0;
}

// One row of an op whose operations not every APU has. Any other op leaves the graph empty.
void build_sample(npu::Builder graph, const npl_op& op) {
  const auto row = [&] { return graph.input({1, op.inputs[0]->width}); };
  if (op.kind == NPL_OP_RMS_NORM || op.kind == NPL_OP_LAYER_NORM) {
    graph.output(npu::normalize(graph, op, row(), 1));
  } else if (op.kind == NPL_OP_ACTIVATION) {
    graph.output(npu::activate(graph, function_of(op), row()));
  } else if (kit::is_attention(op)) {
    const npu::Shape past{op.state->heads, NPL_PAGE_POSITIONS, op.state->width};
    const npu::Id queries = row(), keys = graph.input(past), values = graph.input(past);
    const npu::Id scores = npu::score(graph, queries, keys);
    graph.output(npu::mix(graph, graph.apply(npu::Primitive::kSoftmax, {scores}), values));
  }
}

class Apu : public npu::Device {
 public:
  explicit Apu(const npu::Options& options)
      : host_(options.host()),
        connection_{Adapter(options.text("library")), options.prefers_energy()},
        packing_(adapter_.version() >= api::kFirstWithInt4Scales ? Packing::kInt4 : Packing::kInt8) {}

  npu::Traits traits() const override {
    return {.kind = adapter_.has_apu() ? NPL_DEVICE_ACCELERATOR : NPL_DEVICE_EMULATOR,
            .description = adapter_.describe(),
            .target = npu::this_chip() + ", " + adapter_.describe() + (connection_.saves_energy ? ", low power" : ""),
            .max_span_bytes = kMaxSpanBytes,
            .element_bytes = sizeof(float)};
  }

  // APUs differ and publish no list, so the adapter is asked, once for each kind of op.
  const char* decline_reason(const npl_op& op) const override try {
    const auto [entry, is_new] = decline_reasons_.try_emplace({op.kind, function_of(op)});
    if (is_new) entry->second = ask(op);
    return entry->second.empty() ? nullptr : entry->second.c_str();
  } catch (const std::bad_alloc&) {
    return "out of memory";
  }

  // Whether an APU multiplies floats by integer weights shows only when it is given them.
  std::unique_ptr<npu::Executable> compile(std::span<const npu::Graph> graphs, const npu::Progress& progress) override {
    std::string refusal;
    for (Packing packing = packing_;;) {
      try {
        auto network = std::make_unique<Network>(connection_, graphs, packing, progress);
        if (packing != packing_) widen(packing, refusal);
        return network;
      } catch (const npu::Failure& failure) {
        const std::optional<Packing> wider = wider_packing(graphs[0], packing);
        if (failure.status != NPL_FAILED || !wider) throw;
        refusal = failure.what();
        packing = *wider;
      }
    }
  }

  std::unique_ptr<npu::Executable> restore(std::span<const npu::Graph> graphs, std::span<const std::byte> saved,
                                           const npu::Progress& /*progress*/) override {
    return std::make_unique<Network>(connection_, graphs, saved);
  }

  void* allocate(std::size_t bytes) override { return connection_.memory.allocate(bytes); }
  void free(void* data) override { connection_.memory.free(data); }

 private:
  std::string ask(const npl_op& op) const {
    npu::Graph sample;
    npu::Constants constants;
    Weights weights{};
    try {
      build_sample({sample, constants}, op);
      if (!sample.nodes.empty()) translate(adapter_, sample, weights);
      return "";
    } catch (const std::exception& refusal) {
      return refusal.what();
    }
  }

  void widen(Packing packing, const std::string& refusal) {
    packing_ = packing;
    const std::string form = packing == Packing::kInt8 ? "8 bits" : "floats";
    host_.warn(&host_, ("quantized weights are widened to " + form + ", which takes more memory: " + refusal).c_str());
  }

  const npl_host& host_;
  Connection connection_;
  const Adapter& adapter_ = connection_.adapter;
  Packing packing_;
  mutable std::map<std::pair<std::uint32_t, std::uint32_t>, std::string> decline_reasons_;  // by kind and function
};

}  // namespace
}  // namespace nopal::neuropilot

const npl_plugin* nopal_plugin_entry() {
  static constexpr std::string_view kKeys[] = {"library"};
  static const npl_plugin kPlugin = nopal::npu::make_plugin<nopal::neuropilot::Apu, kKeys>("neuropilot", NOPAL_VERSION);
  return &kPlugin;
}
