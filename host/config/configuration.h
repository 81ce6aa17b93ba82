#pragma once

#include "host/config/settings.h"
#include "support/setting.h"

namespace nopal::host {

using SectionReader = std::function<void(const Setting&)>;

// "performance", "all", or a list of the system's numbers for cores.
CoreChoice read_cores(const Setting& value);

// Reads the integrator's TOML file, and hands the sections that are not the host's to their readers. A mistake is an
// error that names the file, the line and the key.
Settings read_configuration(const Path& path, LayerGroups layer_groups,
                            const std::map<std::string_view, SectionReader>& other_sections = {});

}  // namespace nopal::host
