#pragma once

#include "tools/cli/command.h"

namespace nopal::server {

// Runs until a signal comes.
void serve(cli::Invocation& invocation);

}  // namespace nopal::server
