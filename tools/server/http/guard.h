// Who may use the server.
#pragma once

#include <string>

#include "tools/server/http/request.h"

namespace nopal::server {

// Each check throws to refuse.
struct Guard {
  // On loopback a foreign name means that a site has pointed its own at this machine. Beyond it any name may be right,
  // and the key does the guarding.
  void check_host(const Request& request) const;
  // Browsers say which site a request comes from, and its scripts cannot change that.
  static void check_origin(const Request& request);
  void check_key(const Request& request) const;

  std::string host;  // as the owner spelled it
  bool is_loopback;
  std::string key;  // empty if none is needed
};

}  // namespace nopal::server
