#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace nopal::server {

// An HTTP status, and the `code` that tells a program which of its causes this is.
struct Cause {
  int status;
  const char* code;
};

constexpr Cause kInvalid{400, "invalid_value"};
constexpr Cause kUnsupported{400, "unsupported_value"};
constexpr Cause kContextExceeded{400, "context_length_exceeded"};
constexpr Cause kWrongKey{401, "invalid_api_key"};
constexpr Cause kForeignSite{403, "foreign_site"};
constexpr Cause kNotFound{404, "not_found"};
constexpr Cause kUnknownModel{404, "model_not_found"};
constexpr Cause kWrongMethod{405, "method_not_allowed"};
constexpr Cause kTooSlow{408, "request_timeout"};
constexpr Cause kConflict{409, "conflict"};
constexpr Cause kTooLarge{413, "request_too_large"};
constexpr Cause kBusy{429, "rate_limit_exceeded"};
constexpr Cause kHeadersTooLarge{431, "headers_too_large"};
constexpr Cause kAbandoned{499, "cancelled"};  // only the metrics see it
constexpr Cause kBroken{500, "internal_error"};
constexpr Cause kCloudFailed{502, "cloud_failed"};
constexpr Cause kStopping{503, "shutting_down"};
constexpr Cause kNoMemory{507, "insufficient_memory"};

struct Refusal : std::runtime_error {
  Refusal(Cause why, const std::string& message) : std::runtime_error(message), cause(why) {}

  Cause cause;
};

template <class... Args>
[[noreturn]] void refuse(Cause cause, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(cause, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nopal::server
