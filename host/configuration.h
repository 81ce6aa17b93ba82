#pragma once

#include "host/settings.h"

namespace nopal::host {

// Reads the integrator's TOML file. A mistake is an error that names the file, the line and the key.
Settings read_configuration(const Path& path);

}  // namespace nopal::host
