// GET requests to the hub, which follow redirects and may resume a download.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "support/http.h"
#include "support/url.h"

namespace nopal::hub {

// What the callbacks throw ends the request, and passes to the caller.
struct Request {
  std::string url;
  std::uint64_t offset = 0;  // of the first byte wanted
  // Gets the body of a success, in order. It starts at 0 instead of `offset` if the server ignores ranges.
  std::function<void(std::uint64_t position, std::span<const std::byte> bytes)> receive;
  // Called often, even while nothing arrives.
  std::function<void()> tick;
};

struct Response {
  int status = 0;
  std::string host;       // that answered, after redirects
  bool from_hub = false;  // false for a host that the hub redirected to
  std::string headers;

  bool ok() const { return status == 200 || status == 206; }
};

class HttpClient {
 public:
  // `token` goes only to the scheme, host and port of `hub_url`.
  HttpClient(std::string_view hub_url, std::string token, std::chrono::seconds stall_limit)
      : origin_(origin_of(hub_url)), token_(std::move(token)), stall_limit_(stall_limit) {}

  // Follows redirects. Refusals are returned; failures of the network or the server are thrown.
  Response get(const Request& request);

 private:
  Response get_once(const std::string& url, const Request& request);

  HttpTransport transport_ = builtin_transport();
  std::string origin_;
  std::string token_;
  std::chrono::duration<double> stall_limit_;
};

}  // namespace nopal::hub
