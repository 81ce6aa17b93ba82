#include "hub/http.h"

#include "support/stopwatch.h"

namespace nopal::hub {
namespace {

// The hub's RateLimit header is such as "api";r=0;t=55, where t is the whole seconds until the limit is reset.
std::optional<double> seconds_to_wait(const Response& response) {
  std::string limit = header_value(response.headers, "RateLimit");
  std::erase(limit, ' ');
  const std::size_t reset = limit.find(";t=");
  if (response.status == 429 && reset != std::string::npos) {
    if (const std::optional<double> seconds = leading_number(limit.substr(reset + 3))) return *seconds + 1;
  }
  return retry_after(response.headers);
}

}  // namespace

// Redirects are followed here, since which of them libcurl trusts with a token depends on its version.
Response HttpClient::get(const Request& request) {
  constexpr int kMaxRedirects = 10;
  std::string url = request.url;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    Response response = get_once(url, request);
    std::string next = response.status / 100 == 3 ? header_value(response.headers, "Location") : "";
    if (next.empty()) return response;
    if (!is_http_url(next) || (url.starts_with("https:") && !next.starts_with("https:"))) {
      fail(ErrorKind::kNetwork, "{} redirects to an address that is not HTTPS, which is refused", response.host);
    }
    url = std::move(next);
  }
  fail(ErrorKind::kNetwork, "{} redirects more than {} times", host_of(request.url), kMaxRedirects);
}

Response HttpClient::get_once(const std::string& url, const Request& request) {
  constexpr std::uint64_t kMaxIgnoredBytes = 1 << 20;
  Response response{.host = host_of(url), .from_hub = origin_of(url) == origin_};
  HttpRequest sent{url};
  if (response.from_hub && !token_.empty()) sent.headers.emplace_back("Authorization", "Bearer " + token_);
  if (request.offset > 0) sent.headers.emplace_back("Range", fmt::format("bytes={}-", request.offset));

  std::uint64_t received = 0;
  Stopwatch idle;
  send_request(transport_, sent, [&](int status, std::string_view headers, std::string_view bytes) {
    if (status == 0) {
      if (idle.seconds() > stall_limit_.count()) {
        throw HttpError(
            fmt::format("{} stopped answering; HF_HUB_DOWNLOAD_TIMEOUT sets the seconds to wait", response.host), true);
      }
      request.tick();
      return true;
    }
    response.status = status;
    response.headers = headers;
    const std::uint64_t position = (status == 206 ? request.offset : 0) + received;
    if (response.ok() && !bytes.empty()) request.receive(position, std::as_bytes(std::span(bytes)));
    received += bytes.size();
    idle = {};
    return response.ok() || received <= kMaxIgnoredBytes;
  });
  if (is_busy_status(response.status)) {
    throw HttpError(fmt::format("{} is busy or failing (HTTP {}); try again later", response.host, response.status),
                    true, seconds_to_wait(response));
  }
  return response;
}

}  // namespace nopal::hub
