#pragma once

#include "tools/server/api/service.h"
#include "tools/server/http/access_policy.h"
#include "tools/server/http/application.h"

namespace nopal::server {

// Routes each request to its endpoint, and turns each failure into an error response.
class Routes : public Application {
 public:
  explicit Routes(std::shared_ptr<Service> service) : service_(std::move(service)) {}

  std::shared_ptr<Service> service() const;
  // For the requests that begin from now on.
  void replace(std::shared_ptr<Service> service);

  Route admit(const Request& request, Reply& head) override;
  void send_error(const Request& request, Reply& reply) override;
  void record(const char* route, int status, double seconds) override;

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<Service> service_;
};

}  // namespace nopal::server
