// An error that reaches the host with a status of its own.
#pragma once

#include <nopal/plugin.h>

#include <stdexcept>
#include <string>

namespace nopal::npu {

// Any other exception is NPL_FAILED, or NPL_OUT_OF_MEMORY for std::bad_alloc.
struct Failure : std::runtime_error {
  Failure(npl_status status, const std::string& reason) : std::runtime_error(reason), status(status) {}

  npl_status status;
};

// The device crashed and came back, so all that was made on it is stale.
struct Restarted : Failure {
  explicit Restarted(const std::string& reason) : Failure(NPL_FAILED, reason) {}
};

}  // namespace nopal::npu
