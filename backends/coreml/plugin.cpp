// Apple's Neural Engine, through Core ML.
#include "backends/npu/plugin.h"

#include <algorithm>

#include "backends/coreml/model.h"

namespace nopal::coreml {
namespace {

// What iOS is reported to take in one model.
constexpr std::uint64_t kMaxSpanBytes = 1'000'000'000;

class NeuralEngine : public npu::Device {
 public:
  explicit NeuralEngine(const npu::Options& options)
      : host_(options.host()),
        runtime_(options.text("library")),
        is_stand_in_(options.text("library").has_value()),
        cache_dir_(options.text("cache_dir")) {}

  npu::Traits traits() const override {
    return {.kind = is_stand_in_ ? NPL_DEVICE_EMULATOR : NPL_DEVICE_ACCELERATOR,
            .description = (is_stand_in_ ? "stand-in for a " : "") + std::to_string(runtime_.neural_engine_cores()) +
                           "-core Neural Engine, system " + runtime_.system_version(),
            .max_span_bytes = kMaxSpanBytes,
            .keeps_past = true};
  }

  const char* decline_reason(const npl_op& op) const override {
    const auto is_too_wide = [](const npl_tensor* tensor) { return tensor->width > api::kMaxAxisLength; };
    const bool is_too_large = std::any_of(op.inputs, op.inputs + op.input_count, is_too_wide) ||
                              std::any_of(op.outputs, op.outputs + op.output_count, is_too_wide);
    return is_too_large ? "the Neural Engine takes no row of more than 16384 values" : nullptr;
  }

  std::unique_ptr<npu::Executable> compile(std::span<const npu::Graph> graphs, const npu::Progress& progress) override {
    auto model = std::make_unique<Model>(runtime_, graphs, root(), progress.begin(0, 2));
    const std::string warning = model->ops_off_the_engine(progress.begin(1, 2));
    if (!warning.empty()) host_.warn(&host_, warning.c_str());
    return model;
  }

  std::unique_ptr<npu::Executable> restore(std::span<const npu::Graph> graphs, std::span<const std::byte> saved,
                                           const npu::Progress& progress) override {
    return std::make_unique<Model>(runtime_, graphs, root(), saved, progress);
  }

 private:
  std::filesystem::path root() const {
    return cache_dir_ ? std::filesystem::absolute(*cache_dir_) : Folder::default_root();
  }

  const npl_host& host_;
  Runtime runtime_;
  bool is_stand_in_;
  std::optional<std::string> cache_dir_;
};

}  // namespace
}  // namespace nopal::coreml

const npl_plugin* nopal_plugin_entry() {
  static constexpr std::string_view kKeys[] = {"library", "cache_dir"};
  static const npl_plugin kPlugin =
      nopal::npu::make_plugin<nopal::coreml::NeuralEngine, kKeys>("coreml", NOPAL_VERSION);
  return &kPlugin;
}
