#pragma once

#include "support/http.h"
#include "support/json_fwd.h"

namespace nopal::sdk {

// All but its body.
Json describe_http_request(const HttpRequest& request);

}  // namespace nopal::sdk
