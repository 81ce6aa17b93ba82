// Qualcomm's Hexagon tensor processor, through QNN.
#include "backends/npu/plugin.h"

#include "backends/qnn/context.h"

namespace nopal::qnn {
namespace {

// A context binary must stay under 2 GB, and is up to a third larger than its weights.
constexpr std::uint64_t kMaxSpanBytes = 1'400'000'000;

class Htp : public npu::Device {
 public:
  explicit Htp(const npu::Options& options) : connection_(Settings(options)) {}

  // The emulator has the hardware's buckets and target, so what it compiles ahead loads on the chip.
  npu::Traits traits() const override {
    const Settings& settings = connection_.settings();
    const std::string chip = connection_.describe();
    return {.kind = kIsEmulator ? NPL_DEVICE_EMULATOR : NPL_DEVICE_ACCELERATOR,
            .description = (kIsEmulator ? "emulator of the " : "the ") + chip,
            .shares_weights = settings.shares_weights,
            .target = chip + (settings.uses_integers ? ", int16" : ", half") +
                      (settings.shares_weights ? ", shared weights" : ""),
            .max_span_bytes = kMaxSpanBytes};
  }

  std::unique_ptr<npu::Executable> compile(std::span<const npu::Graph> graphs, const npu::Progress& progress) override {
    return std::make_unique<Context>(connection_, graphs, progress);
  }

  std::unique_ptr<npu::Executable> restore(std::span<const npu::Graph> graphs, std::span<const std::byte> saved,
                                           const npu::Progress& /*progress*/) override {
    return std::make_unique<Context>(connection_, graphs, saved);
  }

  void reconnect() override { connection_.reconnect(); }
  void* allocate(std::size_t bytes) override { return connection_.memory().allocate(bytes); }
  void free(void* data) override { connection_.memory().free(data); }

 private:
  Connection connection_;
};

}  // namespace
}  // namespace nopal::qnn

const npl_plugin* nopal_plugin_entry() {
  static constexpr std::string_view kKeys[] = {"library", "soc", "power", "share_weights", "activations"};
  static const npl_plugin kPlugin = nopal::npu::make_plugin<nopal::qnn::Htp, kKeys>("qnn", NOPAL_VERSION);
  return &kPlugin;
}
