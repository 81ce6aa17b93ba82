#pragma once

#include "host/config/settings.h"
#include "support/setting.h"

namespace nopal::host {

// By the name of a section, or of a key such as "runtime.home". A section's reader gets the host's finished settings.
using SectionReaders = std::map<std::string_view, std::function<void(const Setting&, Settings&)>>;

// Reads the integrator's TOML file, and hands what is not the host's to its readers. A mistake is an error that names
// the file, the line and the key.
Settings read_configuration(const Path& path, LayerGroups layer_groups, const SectionReaders& others = {});

// For a reader whose section has pins too.
std::vector<Pin> read_pins(const Setting& list, Settings& settings);

// "performance", "all", or a list of the system's numbers for cores.
CoreChoice read_cores(const Setting& value);

}  // namespace nopal::host
