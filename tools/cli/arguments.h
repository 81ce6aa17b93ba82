#pragma once

#include "support/json_fwd.h"
#include "tools/cli/parser.h"

namespace nopal::cli {

// The flags that were given, checked and typed, under the keys that the C API uses. Throws a UsageError.
Json read_arguments(const CommandLine& line);

}  // namespace nopal::cli
