#include "router/cloud/transport.h"

namespace nopal::router {

Transport builtin_transport() {
  return [](const HttpRequest&, const Receive&) {
    throw CloudError("this build has no network; give it a transport with nopal_set_cloud_transport");
  };
}

}  // namespace nopal::router
