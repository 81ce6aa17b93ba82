// Turns a provider's error reply into a message, and a decision whether to retry.
#pragma once

#include <string>
#include <string_view>

#include "router/cloud/transport.h"
#include "support/json_fwd.h"

namespace nopal::router {

// For a reply whose status is not a success.
CloudError read_refusal(std::string_view host, int status, std::string_view headers, std::string_view body);

// The words of the value of an "error" key.
std::string error_message(const Json& error);

}  // namespace nopal::router
