#include "router/cloud/client.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "router/cloud/refusal.h"
#include "support/strings.h"
#include "support/url.h"

namespace nopal::router {
namespace {

constexpr std::size_t kMaxReplyBytes = 64 << 20, kMaxRefusalBytes = 64 << 10, kMaxMessageLength = 400;
// For the end of a complete reply, so that its connection can be used again.
constexpr double kSecondsToLinger = 0.25;
constexpr double kFirstRetrySeconds = 0.5;

// Keys are often pasted with the end of their line.
std::string trimmed(std::string_view key) { return std::string(trim(key)); }

std::string key_in_environment(const std::string& variable) {
  const char* value = variable.empty() ? nullptr : std::getenv(variable.c_str());
  return value != nullptr ? trimmed(value) : "";
}

bool is_control(unsigned char c) { return c < ' ' || c == 0x7F; }

// One short line, without the key, whatever the server said.
std::string sanitised(std::string message, const std::string& key) {
  constexpr std::string_view kMask = "[key]";
  for (std::size_t at = 0; !key.empty() && (at = message.find(key, at)) < kMaxMessageLength; at += kMask.size()) {
    message.replace(at, key.size(), kMask);
  }
  std::ranges::replace_if(message, is_control, ' ');
  return message.substr(0, kMaxMessageLength);
}

// One request, through all its tries.
class Exchange {
 public:
  Exchange(const Endpoint& endpoint, ReplyReader& reader, const Cancelled& cancelled)
      : endpoint_(endpoint), host_(host_of(endpoint.base_url)), reader_(reader), cancelled_(cancelled) {}

  void run(const HttpTransport& transport, HttpRequest request) {
    reader_.start();
    for (Backoff backoff(endpoint_.retries, kFirstRetrySeconds);;) {
      try {
        request.seconds_left = seconds_left();
        return attempt(transport, request);
      } catch (const CloudError& error) {
        if (!backoff.should_retry(error, seconds_left()) || !reader_.start()) throw;
        backoff.wait([this] { require_wanted(); });
      }
    }
  }

  // Whether the server works, and only this request is at fault.
  bool was_refused_as_wrong() const {
    return reply_.status == 400 || reply_.status == 404 || reply_.status == 413 || reply_.status == 422;
  }

 private:
  struct Reply {
    int status = 0;
    std::string headers;
    std::string refusal;
    std::size_t bytes = 0;
    Stopwatch since_bytes;

    bool is_refusal() const { return status >= 300; }
  };

  double seconds_left() const { return endpoint_.timeout_seconds - time_.seconds(); }

  void require_wanted() const {
    if (cancelled_()) fail(ErrorKind::kCancelled, "cancelled");
    if (seconds_left() > 0) return;
    throw CloudError(fmt::format("{} timed out: no whole answer within {:.0f} ms, which timeout_ms sets", host_,
                                 endpoint_.timeout_seconds * 1000));
  }

  bool receive(int status, std::string_view headers, std::string_view bytes) {
    if (status != 0) reply_.status = status;
    if (!headers.empty() && reply_.is_refusal()) reply_.headers = headers;
    if (reader_.is_complete()) return reply_.since_bytes.seconds() < kSecondsToLinger;
    require_wanted();
    if (bytes.empty()) return true;
    reply_.bytes += bytes.size();
    if (reply_.is_refusal()) {
      reply_.refusal += bytes;
      return reply_.bytes < kMaxRefusalBytes;
    }
    if (reply_.bytes > kMaxReplyBytes) throw CloudError(fmt::format("the reply of {} has no end", host_));
    reader_.read(bytes);
    reply_.since_bytes = {};
    return true;
  }

  void attempt(const HttpTransport& transport, const HttpRequest& request) {
    reply_ = {};
    require_wanted();
    // Once the server has refused, or has sent the whole reply, a broken connection no longer matters.
    const auto tolerant_transport = [&](const HttpRequest& sent, const HttpReceiver& receiver) {
      try {
        transport(sent, receiver);
      } catch (const CloudError&) {
        if (!reply_.is_refusal() && !reader_.is_complete()) throw;
      }
    };
    send_request(tolerant_transport, request, std::bind_front(&Exchange::receive, this));
    if (reply_.is_refusal()) throw read_refusal(host_, reply_.status, reply_.headers, reply_.refusal);
    reader_.finish();
  }

  const Endpoint& endpoint_;
  const std::string host_;
  ReplyReader& reader_;
  const Cancelled& cancelled_;
  const Stopwatch time_;
  Reply reply_;
};

}  // namespace

CloudClient::CloudClient(Endpoint endpoint)
    : endpoint_(std::move(endpoint)),
      environment_key_(key_in_environment(endpoint_.api_key_env)),
      key_(environment_key_) {}

void CloudClient::set_key(std::string_view key) {
  const std::lock_guard lock(mutex_);
  key_ = key.empty() ? environment_key_ : trimmed(key);
  failures_in_a_row_ = 0;
}

void CloudClient::set_transport(HttpTransport transport) {
  const std::lock_guard lock(mutex_);
  transport_ = transport ? std::move(transport) : builtin_transport();
  failures_in_a_row_ = 0;
}

std::string CloudClient::problem() const {
  const std::lock_guard lock(mutex_);
  if (endpoint_.base_url.empty()) return "no endpoint is configured; set base_url in [router.cloud]";
  if (key_.empty() && !endpoint_.api_key_env.empty()) {
    // A name with small letters may be a key in the wrong place.
    const bool is_a_name = std::ranges::none_of(endpoint_.api_key_env, [](char c) { return c >= 'a' && c <= 'z'; });
    return fmt::format("there is no API key: the environment variable {} is not set",
                       is_a_name ? endpoint_.api_key_env : "that api_key_env names");
  }
  if (std::ranges::any_of(key_, is_control)) return "the API key holds a control character";
  const double pause = endpoint_.pause_seconds - since_failure_.seconds();
  if (failures_in_a_row_ < endpoint_.pause_after_failures || pause <= 0) return {};
  return fmt::format("{} has failed {} times in a row, and is left alone for {:.0f} s more",
                     host_of(endpoint_.base_url), failures_in_a_row_, std::ceil(pause));
}

void CloudClient::post(std::string_view path, std::string_view content_type, std::string_view body, ReplyReader& reader,
                       const Cancelled& cancelled) {
  std::unique_lock lock(mutex_);
  const std::string key = key_;
  const HttpTransport transport = transport_;
  lock.unlock();

  // A query, such as Azure's api-version, stays at the end.
  const std::string_view base = endpoint_.base_url, root = base.substr(0, base.find('?'));
  HttpRequest request{
      fmt::format("{}{}{}", root.substr(0, root.find_last_not_of('/') + 1), path, base.substr(root.size())),
      {{"Content-Type", std::string(content_type)}},
      body};
  // What is meant for this machine must not leave it through the environment's proxy.
  request.skips_proxy = is_loopback_host(host_name_of(host_of(base)));
  if (!key.empty()) request.headers.emplace_back("Authorization", "Bearer " + key);
  Exchange exchange(endpoint_, reader, cancelled);
  try {
    exchange.run(transport, std::move(request));
    count(false);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    count(!exchange.was_refused_as_wrong());
    throw CloudError(sanitised(error.what(), key));
  }
}

// The count outlasts a pause, so that one more failure starts another.
void CloudClient::count(bool failed) {
  const std::lock_guard lock(mutex_);
  failures_in_a_row_ = failed ? failures_in_a_row_ + 1 : 0;
  since_failure_ = {};
}

}  // namespace nopal::router
