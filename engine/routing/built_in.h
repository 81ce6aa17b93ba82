// A confidence that needs no questions from the owner: it is fitted to a built-in mix of requests, whose answers can be
// graded without anybody's help.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/model.h"
#include "router/confidence/calibration.h"
#include "router/confidence/fit.h"

namespace nopal::engine {

// The tokens of an answer after which the router decides, unless the owner chooses.
constexpr std::uint32_t kDefaultWindow = 24;

// The model's graded answers to the mix; none if it cannot chat. A `system` prompt that is not empty replaces the
// mix's.
std::vector<router::Example> answer_mix(const language::Model& model, const std::string& system, std::size_t window,
                                        std::size_t doubt_window, Reporter& reporter);

// The bytes for its file's blob; none if it cannot chat.
std::string calibration_to_embed(const host::Runtime& runtime, const language::ModelFile& file, Reporter& reporter);

// Whether the owner's policy has a use for one.
bool wants_built_in_calibration(const Model& model);

// From the model's file or from the home. Null if it has not been fitted yet.
std::shared_ptr<const router::Calibration> find_built_in_calibration(Model& model);

// The same, but it is fitted and kept if need be. It is unfitted for a model that cannot chat.
std::shared_ptr<const router::Calibration> fit_built_in_calibration(Model& model, Reporter& reporter);

}  // namespace nopal::engine
