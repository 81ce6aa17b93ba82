// The results of nopal_backends and nopal_plan, in words.
#pragma once

#include <string>

#include "support/json_fwd.h"

namespace nopal::cli {

std::string format_backends(const Json& backends);
std::string format_plan(const Json& plan);

}  // namespace nopal::cli
