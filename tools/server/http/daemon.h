#pragma once

#include <memory>

#include "tools/server/http/site.h"
#include "tools/server/http/socket.h"

namespace nopal::server {

// Serves a site over HTTP/1.1, with a thread for each connection.
class Daemon {
 public:
  Daemon(Port& port, Site& site);
  // Hangs up on everyone, which cancels their requests.
  ~Daemon();

  // Hangs up on those who are slow to make a request. Call it now and then.
  void sweep();
  void refuse_new_requests();
  std::size_t open_requests() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace nopal::server
