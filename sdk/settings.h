#pragma once

#include "host/settings.h"
#include "sdk/boundary.h"

namespace nopal::sdk {

// The configuration file, then the runtime's options over it, then the plugins that the app has registered.
host::Settings read_settings(const Request& options, const Path& home);

}  // namespace nopal::sdk
