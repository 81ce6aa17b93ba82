#pragma once

#include "engine/settings.h"

namespace nopal::sdk {

// The configuration file, then the runtime's options over it, then the plugins that the app has registered.
engine::Settings read_settings(const char* options);

}  // namespace nopal::sdk
