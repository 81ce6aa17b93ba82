#include "tools/server/api/warnings.h"

namespace nopal::server {

RuntimeListener collect_warnings(const RequestContext& context, Json& warnings) {
  return RuntimeListener([&paths = context.service.paths, &warnings](const Json& event) {
    if (event["type"] != "warning") return;
    const Json warning = paths.apply(event["message"]);
    if (std::find(warnings.begin(), warnings.end(), warning) == warnings.end()) warnings.push_back(warning);
  });
}

}  // namespace nopal::server
