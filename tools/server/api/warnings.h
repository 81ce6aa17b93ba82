#pragma once

#include "support/json.h"
#include "tools/server/api/service.h"

namespace nopal::server {

// While the listener lives, each distinct warning of this thread's library calls is added to the list `warnings`.
[[nodiscard]] RuntimeListener collect_warnings(const RequestContext& context, Json& warnings);

}  // namespace nopal::server
