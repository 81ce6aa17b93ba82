// libcurl, loaded on first use, and what all its users set and say alike.
#pragma once

#include <curl/curl.h>

#include <memory>
#include <string>
#include <string_view>

#include "support/error.h"
#include "support/system_library.h"

namespace nopal {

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
  NOPAL_IMPORT(library, curl_multi_init);
  NOPAL_IMPORT(library, curl_multi_cleanup);
  NOPAL_IMPORT(library, curl_multi_add_handle);
  NOPAL_IMPORT(library, curl_multi_remove_handle);
  NOPAL_IMPORT(library, curl_multi_perform);
  NOPAL_IMPORT(library, curl_multi_poll);
  NOPAL_IMPORT(library, curl_multi_info_read);
  CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
};

const Curl& curl();

// A handle that trusts the environment's certificates, and leaves signals to the app.
std::unique_ptr<CURL, void (*)(CURL*)> open_curl();

template <class Value>
void curl_set(CURL* handle, CURLoption option, Value value) {
  const CURLcode code = curl().curl_easy_setopt(handle, option, value);
  if (code == CURLE_OK) return;
  fail(ErrorKind::kNetwork, "libcurl refuses option {}: {}", static_cast<int>(option), curl().curl_easy_strerror(code));
}

template <class Value>
Value curl_info(CURL* handle, CURLINFO key) {
  Value value{};
  curl().curl_easy_getinfo(handle, key, &value);
  return value;
}

struct CurlFailure {
  std::string message;
  bool is_transient;  // asking again may cure it
};

CurlFailure explain_curl_failure(CURLcode code, std::string_view host);

}  // namespace nopal
