// The app's own way to the cloud.
#include "sdk/c/transport.h"

#include <nopal/router.h>

#include <cmath>

#include "router/router.h"
#include "sdk/c/boundary.h"
#include "sdk/c/handles.h"

namespace nopal::sdk {
namespace {

int receive_from_app(void* exchange, int status, const char* headers, const void* body, std::size_t size) {
  const std::string_view bytes(static_cast<const char*>(body), body != nullptr ? size : 0);
  return (*static_cast<HttpReceiver*>(exchange))(status, headers != nullptr ? headers : "", bytes) ? 0 : 1;
}

HttpTransport wrap(nopal_cloud_transport transport, void* user) {
  return [=](const HttpRequest& request, HttpReceiver receive) {
    const int status = transport(user, dump_json(describe_http_request(request)).c_str(), request.body.data(),
                                 request.body.size(), receive_from_app, &receive);
    if (status != 0) throw router::CloudError(fmt::format("the app's transport failed with {}", status), true);
  };
}

}  // namespace

Json describe_http_request(const HttpRequest& request) {
  Json description = {{"url", request.url}, {"timeout_ms", std::lrint(std::ceil(request.seconds_left * 1000))}};
  for (const auto& [name, value] : request.headers) description["headers"][name] = value;
  return description;
}

}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_set_cloud_key(nopal_runtime* runtime, const char* key) {
  return guard([&] { share(runtime)->router->set_key(key != nullptr ? key : ""); });
}

nopal_status nopal_set_cloud_transport(nopal_runtime* runtime, nopal_cloud_transport transport, void* user) {
  return guard([&] { share(runtime)->router->set_transport(transport != nullptr ? wrap(transport, user) : nullptr); });
}
