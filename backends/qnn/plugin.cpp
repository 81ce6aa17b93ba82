// Qualcomm's Hexagon tensor processor, through QNN.
#include "backends/npu/plugin.h"

#include "backends/qnn/context.h"

namespace nopal::qnn {
namespace {

class Htp : public npu::Device {
 public:
  explicit Htp(const npu::Options& options) : connection_(Settings(options)) {}

  npu::Traits traits() const override {
    npu::Traits traits{.description = connection_.describe(), .shares_weights = connection_.settings().shares_weights};
    if (kIsEmulator) {  // where padding takes minutes
      traits.kind = NPL_DEVICE_EMULATOR;
      traits.token_buckets = {1, 64, 1536};
      traits.context_buckets = {128, 2048};
    }
    return traits;
  }

  std::unique_ptr<npu::Executable> compile(std::span<const npu::Graph> graphs) override {
    return std::make_unique<Context>(connection_, graphs);
  }

  std::unique_ptr<npu::Executable> restore(std::span<const npu::Graph> graphs,
                                           std::span<const std::byte> saved) override {
    return std::make_unique<Context>(connection_, graphs, saved);
  }

 private:
  Connection connection_;
};

}  // namespace
}  // namespace nopal::qnn

const npl_plugin* nopal_plugin_entry() {
  static constexpr std::string_view kKeys[] = {"library", "soc", "power", "share_weights"};
  static const npl_plugin kPlugin = nopal::npu::make_plugin<nopal::qnn::Htp, kKeys>("qnn", NOPAL_VERSION);
  return &kPlugin;
}
