#include "support/curl.h"

#include <cstdlib>

namespace nopal {
namespace {

// The curl program reads such variables, but its library does not. Not every TLS backend takes every option, and
// without one the system's certificates still apply.
void trust(CURL* handle, std::initializer_list<const char*> variables, CURLoption option, CURLoption proxy_option) {
  for (const char* variable : variables) {
    const char* path = std::getenv(variable);
    if (path == nullptr || *path == '\0') continue;
    curl().curl_easy_setopt(handle, option, path);
    curl().curl_easy_setopt(handle, proxy_option, path);
    return;
  }
}

}  // namespace

const Curl& curl() {
  static const Curl functions;
  return functions;
}

std::unique_ptr<CURL, void (*)(CURL*)> open_curl() {
  std::unique_ptr<CURL, void (*)(CURL*)> handle(curl().started == CURLE_OK ? curl().curl_easy_init() : nullptr,
                                                curl().curl_easy_cleanup);
  if (!handle) fail(ErrorKind::kNetwork, "libcurl failed to start");
  curl_set(handle.get(), CURLOPT_USERAGENT, "nopal/" NOPAL_VERSION);
  curl_set(handle.get(), CURLOPT_NOSIGNAL, 1L);
  trust(handle.get(), {"CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE"}, CURLOPT_CAINFO, CURLOPT_PROXY_CAINFO);
  trust(handle.get(), {"SSL_CERT_DIR"}, CURLOPT_CAPATH, CURLOPT_PROXY_CAPATH);
  return handle;
}

CurlFailure explain_curl_failure(CURLcode code, std::string_view host) {
  const char* reason = curl().curl_easy_strerror(code);
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
      return {fmt::format("the certificate of {} is not trusted; if your network has its own authority, name it in "
                          "CURL_CA_BUNDLE",
                          host),
              false};
    case CURLE_SSL_CACERT_BADFILE:
      return {"cannot read the trusted certificates; check CURL_CA_BUNDLE, REQUESTS_CA_BUNDLE and SSL_CERT_FILE",
              false};
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL: return {fmt::format("cannot ask {}: {}", host, reason), false};
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
      return {fmt::format("cannot reach {} ({}); check the network and any proxy", host, reason), true};
    default: return {fmt::format("the connection to {} failed ({})", host, reason), true};
  }
}

}  // namespace nopal
