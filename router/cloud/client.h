// Requests to the owner's endpoint, with a deadline, retries and a circuit breaker.
#pragma once

#include <atomic>
#include <mutex>

#include "router/cloud/transport.h"
#include "router/policy.h"
#include "support/stopwatch.h"

namespace nopal::router {

// Makes sense of the body of a successful reply. What it cannot use is a CloudError.
class ReplyReader {
 public:
  virtual ~ReplyReader() = default;

  // Before each try. False if what came of the last one cannot be taken back.
  virtual bool start() = 0;
  virtual void read(std::string_view bytes) = 0;
  // Whether all that matters has come, though the connection may still be open.
  virtual bool is_complete() const { return false; }
  virtual void finish() = 0;
};

using Cancelled = std::function<bool()>;

// Any number of threads may use it.
class CloudClient {
 public:
  explicit CloudClient(Endpoint endpoint);

  const Endpoint& endpoint() const { return endpoint_; }
  // An empty one brings back the environment's, or the built-in one.
  void set_key(std::string_view key);
  void set_transport(HttpTransport transport);

  // Why a request would not even be tried now; empty if it would.
  std::string problem() const;
  // Ends by the endpoint's deadline. Its errors never hold the key.
  void post(std::string_view path, std::string_view content_type, std::string_view body, ReplyReader& reader,
            const Cancelled& cancelled);

  std::atomic<unsigned> quirks = 0;  // that chat() has learnt from the endpoint's replies, a bit each

 private:
  void count(bool failed);

  const Endpoint endpoint_;
  const std::string environment_key_;
  mutable std::mutex mutex_;
  std::string key_;
  HttpTransport transport_ = builtin_transport();
  int failures_in_a_row_ = 0;
  Stopwatch since_failure_;
};

}  // namespace nopal::router
