#include "models/hub/http.h"

#include <curl/curl.h>
#include <strings.h>

#include <exception>

#include "models/hub/environment.h"
#include "support/system_library.h"

namespace nopal::hub {
namespace {

struct Curl {
#ifdef __APPLE__
  SystemLibrary library{"libcurl", {"libcurl.4.dylib"}};
#else
  SystemLibrary library{"libcurl", {"libcurl.so.4", "libcurl-gnutls.so.4"}};
#endif
  NOPAL_IMPORT(library, curl_global_init);
  NOPAL_IMPORT(library, curl_easy_init);
  NOPAL_IMPORT(library, curl_easy_cleanup);
  NOPAL_IMPORT(library, curl_easy_setopt);
  NOPAL_IMPORT(library, curl_easy_getinfo);
  NOPAL_IMPORT(library, curl_easy_perform);
  NOPAL_IMPORT(library, curl_easy_strerror);
  CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
};

const Curl& curl() {
  static const Curl functions;
  return functions;
}

template <class Value>
void set(CURL* handle, CURLoption option, Value value) {
  const CURLcode code = curl().curl_easy_setopt(handle, option, value);
  if (code == CURLE_OK) return;
  fail(ErrorKind::kNetwork, "libcurl refuses option {}: {}", static_cast<int>(option), curl().curl_easy_strerror(code));
}

template <class Value>
Value info(CURL* handle, CURLINFO key) {
  Value value{};
  curl().curl_easy_getinfo(handle, key, &value);
  return value;
}

// The curl program reads such variables, but its library does not. Not every TLS backend takes every option, and
// without one the system's certificates still apply.
void trust_certificates_of_environment(CURL* handle) {
  if (const std::string file = environment({"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}); !file.empty()) {
    curl().curl_easy_setopt(handle, CURLOPT_CAINFO, file.c_str());
    curl().curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, file.c_str());
  }
  if (const std::string folder = environment({"SSL_CERT_DIR"}); !folder.empty()) {
    curl().curl_easy_setopt(handle, CURLOPT_CAPATH, folder.c_str());
    curl().curl_easy_setopt(handle, CURLOPT_PROXY_CAPATH, folder.c_str());
  }
}

std::string_view origin_of(std::string_view url) { return url.substr(0, url.find_first_of("/?#", url.find("//") + 2)); }

// All that a message may show of an address: the rest can hold a password or a signature.
std::string host_of(std::string_view url) {
  const std::string_view origin = origin_of(url);
  return std::string(origin.substr(origin.find_last_of("/@") + 1));
}

// One request's state, and its callbacks. An exception cannot cross libcurl, so it waits here.
struct Transfer {
  CURL* handle;
  const Request& request;
  Response& response;
  std::uint64_t received = 0;
  std::exception_ptr thrown;

  template <class Work>
  bool attempt(const Work& work) {
    try {
      if (!thrown) work();
    } catch (...) {
      thrown = std::current_exception();
    }
    return !thrown;
  }

  static std::size_t on_header(char* data, std::size_t, std::size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    constexpr std::size_t kNameLength = 5;
    if (size < kNameLength || strncasecmp(data, "link:", kNameLength) != 0) return size;
    return self.attempt([&] { self.response.link.append(data + kNameLength, size - kNameLength); }) ? size : 0;
  }

  static std::size_t on_body(char* data, std::size_t, std::size_t size, void* context) {
    auto& self = *static_cast<Transfer*>(context);
    constexpr std::uint64_t kMaxIgnoredBytes = 1 << 20;
    self.response.status = info<long>(self.handle, CURLINFO_RESPONSE_CODE);
    const std::uint64_t position = (self.response.status == 206 ? self.request.offset : 0) + self.received;
    self.received += size;
    if (!self.response.ok()) return self.received <= kMaxIgnoredBytes ? size : 0;
    return self.attempt([&] { self.request.receive(position, std::as_bytes(std::span(data, size))); }) ? size : 0;
  }

  static int on_progress(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    auto& self = *static_cast<Transfer*>(context);
    return self.attempt(self.request.tick) ? 0 : 1;
  }
};

[[noreturn]] void fail_transfer(CURLcode code, const std::string& host) {
  const char* reason = curl().curl_easy_strerror(code);
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
      fail(ErrorKind::kNetwork,
           "the certificate of {} is not trusted; if your network has its own authority, name it in CURL_CA_BUNDLE",
           host);
    case CURLE_SSL_CACERT_BADFILE:
      fail(ErrorKind::kNetwork,
           "cannot read the trusted certificates; check CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE and SSL_CERT_FILE");
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL: fail(ErrorKind::kNetwork, "cannot ask {}: {}", host, reason);
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      throw TransientError(fmt::format("cannot reach {} ({}); check the network and any proxy", host, reason));
    case CURLE_OPERATION_TIMEDOUT:
      throw TransientError(fmt::format("{} stopped answering; HF_HUB_DOWNLOAD_TIMEOUT sets the seconds to wait", host));
    default: throw TransientError(fmt::format("the connection to {} failed ({})", host, reason));
  }
}

}  // namespace

HttpClient::HttpClient(std::string_view home_url, std::string token, std::chrono::seconds stall_limit)
    : handle_(curl().started == CURLE_OK ? curl().curl_easy_init() : nullptr, curl().curl_easy_cleanup),
      origin_(origin_of(home_url)),
      token_(std::move(token)) {
  CURL* handle = handle_.get();
  if (handle == nullptr) fail(ErrorKind::kNetwork, "libcurl failed to start");
  set(handle, CURLOPT_USERAGENT, "nopal/" NOPAL_VERSION);
  set(handle, CURLOPT_NOSIGNAL, 1L);  // signals belong to the app
  set(handle, CURLOPT_BUFFERSIZE, 256L << 10);
  set(handle, CURLOPT_CONNECTTIMEOUT, static_cast<long>(stall_limit.count()));
  set(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(handle, CURLOPT_LOW_SPEED_TIME, static_cast<long>(stall_limit.count()));
  set(handle, CURLOPT_HEADERFUNCTION, &Transfer::on_header);
  set(handle, CURLOPT_WRITEFUNCTION, &Transfer::on_body);
  set(handle, CURLOPT_XFERINFOFUNCTION, &Transfer::on_progress);
  trust_certificates_of_environment(handle);
}

// Redirects are followed here, since which of them libcurl trusts with a token depends on its version.
Response HttpClient::get(const Request& request) {
  constexpr int kMaxRedirects = 10;
  std::string url = request.url;
  for (int redirects = 0; redirects <= kMaxRedirects; ++redirects) {
    Response response{.host = host_of(url), .from_home = origin_of(url) == origin_};
    std::string next = get_once(url, request, response);
    if (next.empty()) return response;
    if (!is_http_url(next) || (url.starts_with("https:") && !next.starts_with("https:"))) {
      fail(ErrorKind::kNetwork, "{} redirects to an address that is not HTTPS, which is refused", response.host);
    }
    url = std::move(next);
  }
  fail(ErrorKind::kNetwork, "{} redirects more than {} times", host_of(request.url), kMaxRedirects);
}

std::string HttpClient::get_once(const std::string& url, const Request& request, Response& response) {
  CURL* handle = handle_.get();
  Transfer transfer{handle, request, response};
  std::string authorization = "Authorization: Bearer " + token_;
  curl_slist headers{authorization.data(), nullptr};
  const std::string range = fmt::format("{}-", request.offset);
  set(handle, CURLOPT_URL, url.c_str());
  set(handle, CURLOPT_HTTPHEADER, response.from_home && !token_.empty() ? &headers : nullptr);
  set(handle, CURLOPT_RANGE, request.offset > 0 ? range.c_str() : nullptr);
  for (const CURLoption option : {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_XFERINFODATA}) {
    set(handle, option, &transfer);
  }
  set(handle, CURLOPT_NOPROGRESS, 0L);
  const CURLcode code = curl().curl_easy_perform(handle);
  set(handle, CURLOPT_NOPROGRESS, 1L);  // closing a connection can report progress too, after `transfer` is gone

  if (transfer.thrown) std::rethrow_exception(transfer.thrown);
  if (const long status = info<long>(handle, CURLINFO_HTTP_CONNECTCODE); status >= 400 && status < 500) {
    fail(ErrorKind::kNetwork, "the proxy refuses to connect to {} (HTTP {}); check https_proxy", response.host, status);
  }
  if (code != CURLE_OK) fail_transfer(code, response.host);
  response.status = info<long>(handle, CURLINFO_RESPONSE_CODE);
  if (response.status == 408 || response.status == 429 || response.status >= 500) {
    throw TransientError(
        fmt::format("{} is busy or failing (HTTP {}); try again later", response.host, response.status),
        std::chrono::seconds(info<curl_off_t>(handle, CURLINFO_RETRY_AFTER)));
  }
  const char* location = info<const char*>(handle, CURLINFO_REDIRECT_URL);
  return location != nullptr ? location : "";
}

bool is_http_url(std::string_view url) { return url.starts_with("https://") || url.starts_with("http://"); }

std::string escape_path(std::string_view path) {
  constexpr std::string_view kPlain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._~/";
  std::string escaped;
  for (const char c : path) {
    const bool plain = kPlain.find(c) != std::string_view::npos;
    escaped += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return escaped;
}

}  // namespace nopal::hub
