#pragma once

#include "tools/server/api/service.h"
#include "tools/server/http/guard.h"
#include "tools/server/http/site.h"

namespace nopal::server {

// Leads each request to its endpoint, and gives each failure OpenAI's shape.
class Routes : public Site {
 public:
  Routes(Service& service, Guard guard) : service_(service), guard_(std::move(guard)) {}

  Route admit(const Request& request) override;
  void explain_failure(Reply& reply) override;
  void record(const char* route, int status, double seconds) override;

 private:
  Service& service_;
  const Guard guard_;
};

}  // namespace nopal::server
