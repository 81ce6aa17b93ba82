// What the server has and does: its models, backends, download, health and metrics.
#include <unistd.h>

#include <fstream>

#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr Metric kRunning{"nopal_requests_running", "Requests that a model is working on"};
constexpr Metric kWaiting{"nopal_requests_waiting", "Requests that wait for their turn or for memory"};
constexpr Metric kLiveStreams{"nopal_caption_streams", "Live caption streams that are open"};
constexpr Metric kModelBytes{"nopal_loaded_model_bytes", "Size of the files of the loaded models"};
constexpr Metric kBudgetBytes{"nopal_memory_budget_bytes", "The memory budget"};
constexpr Metric kUsedBytes{"nopal_memory_used_bytes", "What counts against the memory budget"};
constexpr Metric kBackendUp{"nopal_backend_up", "1 for a backend that is usable, has not failed and is not stalled"};
constexpr Metric kBackendRuns{"nopal_backend_runs_total", "Spans that a backend has run"};
constexpr Metric kBackendFailures{"nopal_backend_failures_total", "Times that a model went on without the backend"};
constexpr Metric kBackendStall{"nopal_backend_stalled_seconds",
                               "For how long a backend has had work and finished none"};
constexpr Metric kResidentBytes{"process_resident_memory_bytes", "Resident memory, mapped pages included"};

Json describe_model(const ModelInfo& info, const ModelCache& cache) {
  return {{"id", info.id},
          {"object", "model"},
          {"created", info.created},
          {"owned_by", "nopal"},
          {"nopal",
           {{"kind", info.kind},
            {"family", info.family},
            {"bytes", info.bytes},
            {"context", info.context > 0 ? Json(cache.context_of(info)) : Json()},
            {"loaded", cache.is_open(info)}}}};
}

Json download_state(const Service& service) {
  Json state = service.download.state();
  if (state.is_object() && state["error"].is_string()) state["error"] = service.paths.apply(state["error"]);
  return state;
}

// A reason may be "pinned at FOLDER/FILE:LINE", and only the library knows which configuration file it read.
std::string without_config_folder(std::string reason) {
  constexpr std::string_view kPinned = "pinned at ";
  const std::size_t slash = reason.rfind('/', reason.find(':'));
  if (reason.starts_with(kPinned) && slash != std::string::npos)
    reason.erase(kPinned.size(), slash + 1 - kPinned.size());
  return reason;
}

// Of one entry of nopal_backends. One that is not usable was never relied on.
std::string_view backend_health(const Json& backend, const Service& service) {
  return backend.value("stalled_seconds", 0.0) > service.stall_seconds ? "stalled"
         : backend.value("failures", 0) > 0                            ? "degraded"
                                                                       : "ok";
}

void set_backend_metrics(const Json& backends, const Service& service) {
  // Of several plugins with one name, the first that is usable is the backend, so it comes last.
  std::vector<Json> sorted(backends.begin(), backends.end());
  std::ranges::stable_partition(sorted, [](const Json& backend) { return backend["available"] == false; });
  for (const Json& backend : sorted) {
    const std::string labels = "backend=" + dump_json(backend["name"]);
    service.metrics.set(kBackendUp, backend["available"] == true && backend_health(backend, service) == "ok" ? 1 : 0,
                        labels);
    service.metrics.set(kBackendRuns, backend.value("runs", 0.0), labels, "counter");
    service.metrics.set(kBackendFailures, backend.value("failures", 0.0), labels, "counter");
    service.metrics.set(kBackendStall, backend.value("stalled_seconds", 0.0), labels);
  }
}

}  // namespace

std::string health_of(const Service& service) {
  std::string_view health = "ok";
  const Json backends = Json::parse(service.runtime.backends())["backends"];
  for (const Json& backend : backends) {
    const std::string_view own = backend_health(backend, service);
    if (own != "ok" && health != "stalled") health = own;
  }
  return std::string(health);
}

void list_models(const RequestContext& context) {
  Json models = Json::array();
  for (const ModelInfo& info : context.service.registry.list()) {
    models.push_back(describe_model(info, context.service.cache));
  }
  send_json(context.reply, {{"object", "list"}, {"data", models}});
}

void show_model(const RequestContext& context) {
  send_json(context.reply,
            describe_model(context.service.registry.find(context.path_parameter, ""), context.service.cache));
}

void show_health(const RequestContext& context) {
  const std::string health = health_of(context.service);
  send_json(context.reply, {{"status", health}}, health == "stalled" ? 503 : 200);
}

void show_metrics(const RequestContext& context) {
  Service& service = context.service;
  Metrics& metrics = service.metrics;
  const Json runtime = Json::parse(service.runtime.backends()), &memory = runtime["memory"];
  const double waiting_for_memory = memory["waiting"];
  set_backend_metrics(runtime["backends"], service);
  metrics.set(kBudgetBytes, memory["budget_bytes"].is_null() ? 0 : memory["budget_bytes"].get<double>());
  metrics.set(kUsedBytes, memory["used_bytes"]);
  metrics.set(kRunning,
              std::max(0.0, service.text_queue.running() + service.audio_queue.running() - waiting_for_memory));
  metrics.set(kWaiting, service.text_queue.waiting() + service.audio_queue.waiting() + waiting_for_memory);
  metrics.set(kLiveStreams, service.captions.size());
  metrics.set(kModelBytes, service.cache.open_bytes());
  if (double size = 0, pages = 0; std::ifstream("/proc/self/statm") >> size >> pages) {
    metrics.set(kResidentBytes, pages * sysconf(_SC_PAGESIZE));
  }
  context.reply.send(200, "text/plain; version=0.0.4; charset=utf-8", metrics.text());
}

void show_status(const RequestContext& context) {
  Service& service = context.service;
  Json status = Json::parse(service.runtime.backends());
  for (Json& backend : status["backends"]) {
    for (Json& value : backend) {
      if (value.is_string()) value = service.paths.apply(value);
      if (value.is_object()) value["reason"] = service.paths.apply(value["reason"]);
    }
  }
  status["version"] = version();
  status["download"] = download_state(service);  // read first, so that a finished download is among the models
  const std::vector<ModelInfo> models = service.registry.list();
  for (Json& entry : status["catalog"] = service.registry.catalog()) {
    const std::string id = entry["id"];
    const auto served = std::ranges::find_if(models, [&](const ModelInfo& info) { return info.has_name(id); });
    entry["served_as"] = served == models.end() ? Json() : Json(served->id);
    entry["stored_bytes"] = service.registry.stored_bytes(id);
  }
  send_json(context.reply, status);
}

void show_plan(const RequestContext& context) {
  const ModelInfo info = context.service.registry.find(context.path_parameter, "");
  Json plan = Json::parse(context.admit(info).loaded->model.plan());
  for (Json& layers : plan) {
    for (Json& layer : layers) layer["reason"] = without_config_folder(context.service.paths.apply(layer["reason"]));
  }
  send_json(context.reply, plan);
}

void start_download(const RequestContext& context) {
  const std::string name = JsonBody(context.request)->string("model");
  context.service.download.start(context.service.registry.catalog_id(name));
  send_json(context.reply, download_state(context.service), 202);
}

void cancel_download(const RequestContext& context) {
  context.service.download.cancel();
  send_json(context.reply, download_state(context.service), 202);
}

}  // namespace nopal::server
