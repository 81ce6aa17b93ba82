#pragma once

#include <functional>

#include "engine/model.h"
#include "support/json.h"

namespace nopal::sdk {

// Runs a request, and gives the runtime's log a line with its figures, its placement and its fallbacks. That holds
// nothing of the request or its answer, and no error's message either, since one may quote them.
Json logged(const engine::Model& model, const char* event, const std::function<Json()>& request);

}  // namespace nopal::sdk
