// One HTTP POST, by libcurl or by the app.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/error.h"

namespace nopal::router {

class CloudError : public Error {
 public:
  explicit CloudError(const std::string& message, bool transient = false, std::optional<double> wait = {})
      : Error(ErrorKind::kNetwork, message), is_transient(transient), seconds_to_wait(wait) {}

  bool is_transient;                      // asking again may cure it
  std::optional<double> seconds_to_wait;  // if the server said
};

struct HttpRequest {
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string_view body;
  double seconds_left = 0;
};

// Gets the reply as it comes: its status, its header lines, and more of its body. A status of 0 brings nothing, and
// only asks whether to go on. It never throws; false ends the exchange.
using Receive = std::function<bool(int status, std::string_view headers, std::string_view bytes)>;

// Returns once the reply has ended or is no longer wanted. A failure of the connection is a CloudError.
using Transport = std::function<void(const HttpRequest&, const Receive&)>;

// Verifies TLS, follows no redirect, and keeps connections for later requests. It loads nothing until it is called.
Transport builtin_transport();

}  // namespace nopal::router
