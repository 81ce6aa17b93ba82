#pragma once

#include <memory>

#include "engine/chat/generator.h"
#include "engine/routing/confidence.h"

namespace nopal::engine {

// One of the models on the device that a session may answer with.
struct LocalModel {
  explicit LocalModel(std::shared_ptr<Model> opened)
      : model(std::move(opened)), calibration(adopt_calibration(*model)), generator(*model) {}

  const std::shared_ptr<Model> model;
  std::shared_ptr<const router::Calibration> calibration;  // before the generator, since its probe changes the program
  Generator generator;
};

}  // namespace nopal::engine
