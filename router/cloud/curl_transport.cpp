#include <memory>
#include <mutex>

#include "router/cloud/transport.h"
#include "support/curl.h"
#include "support/url.h"

namespace nopal::router {
namespace {

// libcurl's simple interface would look for a cancellation only once a second.
constexpr int kPollMilliseconds = 20;

// A multi handle, which holds the open connections. It serves one thread at a time.
using Connections = std::shared_ptr<CURLM>;

class Pool {
 public:
  Connections take() {
    const std::lock_guard lock(mutex_);
    if (idle_.empty()) return {curl().curl_multi_init(), curl().curl_multi_cleanup};
    Connections connections = std::move(idle_.back());
    idle_.pop_back();
    return connections;
  }

  void give_back(Connections connections) {
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(connections));
  }

 private:
  std::mutex mutex_;
  std::vector<Connections> idle_;
};

struct Transfer {
  CURL* handle;
  const Receive& receive;
  std::string headers;
  bool is_wanted = true;

  void deliver(std::string_view bytes) {
    is_wanted = is_wanted && receive(static_cast<int>(curl_info<long>(handle, CURLINFO_RESPONSE_CODE)), headers, bytes);
  }

  static std::size_t on_header(char* data, std::size_t, std::size_t size, void* context) noexcept {
    std::string& headers = static_cast<Transfer*>(context)->headers;
    if (headers.size() + size <= headers.capacity()) headers.append(data, size);
    return size;
  }

  static std::size_t on_body(char* data, std::size_t, std::size_t size, void* context) noexcept {
    auto& self = *static_cast<Transfer*>(context);
    self.deliver({data, size});
    return self.is_wanted ? size : 0;
  }
};

bool is_loopback(std::string_view host) {
  const std::string_view name = host.substr(0, host.starts_with('[') ? host.find(']') + 1 : host.find(':'));
  return name == "localhost" || name == "127.0.0.1" || name == "[::1]";
}

CURLcode perform(CURLM* connections, Transfer& transfer) {
  if (curl().curl_multi_add_handle(connections, transfer.handle) != CURLM_OK) return CURLE_FAILED_INIT;
  int running = 0;
  while (curl().curl_multi_perform(connections, &running) == CURLM_OK && running > 0 && transfer.is_wanted) {
    curl().curl_multi_poll(connections, nullptr, 0, kPollMilliseconds, nullptr);
    transfer.is_wanted = transfer.receive(0, {}, {});
  }
  const CURLMsg* message = curl().curl_multi_info_read(connections, &running);
  const CURLcode code = message != nullptr ? message->data.result : CURLE_FAILED_INIT;
  curl().curl_multi_remove_handle(connections, transfer.handle);
  return code;
}

void post(Pool& pool, const HttpRequest& request, const Receive& receive) {
  constexpr std::size_t kMostHeaderBytes = 32 << 10;
  const auto owner = open_curl();
  CURL* handle = owner.get();
  Transfer transfer{handle, receive};
  transfer.headers.reserve(kMostHeaderBytes);

  std::vector<std::string> lines = {"Expect:"};  // which would cost a round trip
  for (const auto& [name, value] : request.headers) lines.push_back(fmt::format("{}: {}", name, value));
  std::vector<curl_slist> list(lines.size());
  for (std::size_t i = 0; i < list.size(); ++i)
    list[i] = {lines[i].data(), i + 1 < list.size() ? &list[i + 1] : nullptr};

  const std::string host = host_of(request.url);
  curl_set(handle, CURLOPT_URL, request.url.c_str());
  // What is meant for this machine must not leave it through the environment's proxy.
  if (is_loopback(host)) curl_set(handle, CURLOPT_PROXY, "");
  curl_set(handle, CURLOPT_HTTPHEADER, list.data());
  curl_set(handle, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): its size was given above
  curl_set(handle, CURLOPT_POSTFIELDS, request.body.data());
  curl_set(handle, CURLOPT_HEADERFUNCTION, &Transfer::on_header);
  curl_set(handle, CURLOPT_WRITEFUNCTION, &Transfer::on_body);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA}) curl_set(handle, option, &transfer);

  Connections connections = pool.take();
  const CURLcode code = perform(connections.get(), transfer);
  if (connections) pool.give_back(std::move(connections));
  transfer.deliver({});  // a reply may have no body
  if (code == CURLE_OK || !transfer.is_wanted) return;
  const CurlFailure failure = explain_curl_failure(code, host);
  throw CloudError(failure.message, failure.is_transient);
}

}  // namespace

Transport builtin_transport() {
  return [pool = std::make_shared<Pool>()](const HttpRequest& request, const Receive& receive) {
    post(*pool, request, receive);
  };
}

}  // namespace nopal::router
