// Places and times a model of any kind.
#pragma once

#include <vector>

#include "engine/model.h"

namespace nopal::engine {

// Places it, if it is not placed yet. They are in the order in which they run.
std::vector<const host::Program*> programs_of(Model& model);

// Times its layers on each backend. Only a language model that is not yet placed gains from that in this opening.
void measure(Model& model, Reporter& reporter);

}  // namespace nopal::engine
