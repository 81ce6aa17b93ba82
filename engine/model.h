// An open .cact file, whose components are placed on backends when they are first used.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "engine/admission.h"
#include "engine/runtime.h"
#include "models/language/generation/drafter.h"
#include "models/language/model.h"

namespace nopal::router {
struct Calibration;
}

namespace nopal::engine {

// The confidence that is fitted with no questions from the owner. The sessions of a model share it.
struct BuiltInCalibration {
  std::timed_mutex mutex;
  std::shared_ptr<const router::Calibration> fitted;
};

class Model {
 public:
  // `open` gives a verified file. The settings' source and draft model are the caller's business.
  Model(std::shared_ptr<Runtime> runtime, const std::function<std::unique_ptr<cact::Reader>()>& open,
        ModelSettings settings);
  Model(const std::shared_ptr<Runtime>& runtime, const File& file, std::uint64_t offset, ModelSettings settings);
  Model(const std::shared_ptr<Runtime>& runtime, const Path& path, ModelSettings settings = {})
      : Model(runtime, File::open(path), 0, std::move(settings)) {}

  Runtime& runtime() const { return *runtime_; }
  // The runtime's backends, with this model's pins.
  const host::Runtime& host() const { return host_; }
  const ModelSettings& settings() const { return settings_; }
  const std::shared_ptr<Runtime>& shared_runtime() const { return runtime_; }
  // Fails once the file has been overwritten, as `reader`, `file` and `placed` then do.
  void require_intact() const;
  // The same, and it fails too for a source that was opened without converting it.
  void require_weights() const;
  const cact::Reader& reader() const;
  bool has(const char* component) const { return cact::Component::is_in(*reader_, component); }
  bool sees() const;
  // The name of its main component.
  std::string kind() const;

  // Its language model. These fail if it has none.
  const language::ModelFile& file() const;
  std::uint32_t context() const { return context_; }
  // Placed at the first call, so that looking at a file needs no backend.
  const language::Model& placed();
  // Speculative decoding uses this model, or none if it is null. Call it before the first session. Without it, the
  // catalog's choice is used if that is on the device.
  void set_draft_model(std::shared_ptr<Model> draft);
  language::DraftHelper draft_model();
  // Its own, and its draft model's.
  std::vector<Residency*> residencies();
  BuiltInCalibration& built_in_calibration() { return built_in_calibration_; }
  // To open and to place. Valid once it is placed.
  double load_seconds() const { return load_seconds_; }

  // A component of another kind, placed at the first call by `Kind(host, reader)`.
  template <class Kind>
  const Kind& placed() {
    require_weights();
    const std::lock_guard lock(mutex_);
    static char key;  // one for each kind, as a build for size has no typeid
    std::shared_ptr<const void>& component = components_[&key];
    if (!component) {
      const auto call = call_unless_in_one();
      auto made = std::make_shared<const Kind>(host_, *reader_);
      require_intact();
      component = std::move(made);
    }
    return *static_cast<const Kind*>(component.get());
  }

 private:
  // Placing may compile for minutes, so it always reports progress and can be cancelled.
  std::unique_ptr<CallContext> call_unless_in_one() const;

  std::shared_ptr<Runtime> runtime_;
  const ModelSettings settings_;
  const host::Runtime host_;
  std::shared_ptr<const cact::Reader> reader_;
  std::optional<language::ModelFile> file_;
  std::uint32_t context_ = 0;
  double load_seconds_;
  std::mutex mutex_;
  std::optional<language::Model> placed_;
  bool is_draft_chosen_ = false;
  std::shared_ptr<Model> draft_;
  std::shared_ptr<const language::Assistant> assistant_;  // if `draft_` is one
  std::map<const void*, std::shared_ptr<const void>> components_;
  BuiltInCalibration built_in_calibration_;
  std::optional<Residency> residency_;
};

}  // namespace nopal::engine
