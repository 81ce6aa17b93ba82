#include "sdk/c/request_log.h"

#include "sdk/c/boundary.h"

namespace nopal::sdk {

Json logged(const engine::Model& model, const char* event, const std::function<Json()>& request) {
  const Log& log = model.runtime().settings.log;
  if (log.level == Log::kOff) return request();
  Json line = {{"model", model.settings().name.empty() ? model.reader().name() : model.settings().name}};
  try {
    Json result = request();
    for (const char* key :
         {"finish_reason", "backends", "recoveries", "cloud_handoff", "prefill_tokens", "cached_tokens",
          "decode_tokens", "tokens", "duration", "time_to_first_token_ms", "total_time_ms"}) {
      if (result.contains(key)) line[key] = result[key];
    }
    log.write(line.value("recoveries", Json()).empty() ? Log::kInfo : Log::kWarning, event, line);
    return result;
  } catch (...) {
    line["status"] = report_exception();
    log.write(line["status"] == NOPAL_CANCELLED ? Log::kInfo : Log::kError, event, line);
    throw;
  }
}

}  // namespace nopal::sdk
