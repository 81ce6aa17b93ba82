// The first step of every conversion: the source, rearranged into a half-precision .cact file.
#pragma once

#include <string>

#include "models/source/source.h"
#include "support/reporter.h"

namespace nopal::convert {

void import_half_precision(const source::Source& source, const std::string& source_name, File& output,
                           Reporter& reporter);

}  // namespace nopal::convert
