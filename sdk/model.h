// What stands behind a nopal_model.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "models/language/model.h"
#include "sdk/runtime.h"

namespace nopal::sdk {

class Model {
 public:
  // A `context` of 0 is the model's own.
  Model(std::shared_ptr<Runtime> runtime, const Path& path, std::uint32_t context);

  Runtime& runtime() const { return *runtime_; }
  const language::ModelFile& file() const { return *file_; }
  std::uint32_t context() const { return context_; }
  // Placed at the first call, so that looking at a file needs no backend.
  const language::Model& placed();
  // To open and to place. Valid once it is placed.
  double load_seconds() const { return load_seconds_; }

 private:
  std::shared_ptr<Runtime> runtime_;
  std::optional<language::ModelFile> file_;
  std::uint32_t context_;
  double load_seconds_;
  std::mutex mutex_;
  std::optional<language::Model> placed_;
};

}  // namespace nopal::sdk

struct nopal_model {
  std::shared_ptr<nopal::sdk::Model> object;
};
