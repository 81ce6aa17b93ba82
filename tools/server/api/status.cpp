// What the server has and does: its models, backends, download, health and metrics.
#include <unistd.h>

#include <fstream>

#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr Metric kRunning{"nopal_requests_running", "Requests that a model is working on"};
constexpr Metric kWaiting{"nopal_requests_waiting", "Requests in the queues"};
constexpr Metric kLiveStreams{"nopal_caption_streams", "Live caption streams that are open"};
constexpr Metric kModelBytes{"nopal_loaded_model_bytes", "Size of the files of the loaded models"};
constexpr Metric kResidentBytes{"process_resident_memory_bytes", "Resident memory, mapped pages included"};

Json describe_model(const Listing& listing, const Residents& residents) {
  return {{"id", listing.id},
          {"object", "model"},
          {"created", listing.created},
          {"owned_by", "nopal"},
          {"nopal",
           {{"kind", listing.kind},
            {"family", listing.family},
            {"bytes", listing.bytes},
            {"context", listing.context > 0 ? Json(residents.context_of(listing)) : Json()},
            {"loaded", residents.is_open(listing)}}}};
}

}  // namespace

void list_models(const Visit& visit) {
  Json models = Json::array();
  for (const Listing& listing : visit.service.shelf.list()) {
    models.push_back(describe_model(listing, visit.service.residents));
  }
  send_json(visit.reply, {{"object", "list"}, {"data", models}});
}

void show_model(const Visit& visit) {
  send_json(visit.reply, describe_model(visit.service.shelf.find(visit.subject, ""), visit.service.residents));
}

void show_health(const Visit& visit) { send_json(visit.reply, {{"status", "ok"}}); }

void show_metrics(const Visit& visit) {
  Service& service = visit.service;
  Metrics& metrics = service.metrics;
  metrics.set(kRunning, service.text_gate.inside() + service.audio_gate.inside());
  metrics.set(kWaiting, service.text_gate.waiting() + service.audio_gate.waiting());
  metrics.set(kLiveStreams, service.captions.size());
  metrics.set(kModelBytes, service.residents.open_bytes());
  if (double size = 0, pages = 0; std::ifstream("/proc/self/statm") >> size >> pages) {
    metrics.set(kResidentBytes, pages * sysconf(_SC_PAGESIZE));
  }
  visit.reply.send(200, "text/plain; version=0.0.4; charset=utf-8", metrics.text());
}

void show_status(const Visit& visit) {
  Service& service = visit.service;
  Json status = call(nopal_backends, service.runtime);
  status["version"] = nopal_version();
  status["download"] = service.download.state();  // before the models, so that one that is done is among them
  const std::vector<Listing> listings = service.shelf.list();
  for (Json& entry : status["catalog"] = service.shelf.catalog()) {
    const std::string id = entry["id"];
    const auto served = std::ranges::find_if(listings, [&](const Listing& listing) { return listing.is_called(id); });
    entry["served_as"] = served == listings.end() ? Json() : Json(served->id);
  }
  send_json(visit.reply, status);
}

void show_plan(const Visit& visit) {
  const Listing listing = visit.service.shelf.find(visit.subject, "");
  const Gate::Pass pass = visit.service.text_gate.enter(visit.reply);
  send_json(visit.reply, call(nopal_plan, visit.service.residents.lease(listing, visit.reply)->model.get()));
}

void start_download(const Visit& visit) {
  const std::string name = JsonBody(visit.request)->string("model");
  for (const Json& entry : visit.service.shelf.catalog()) {
    if (entry["name"] != name && entry["id"] != name) continue;
    visit.service.download.start(entry["id"]);
    return send_json(visit.reply, visit.service.download.state(), 202);
  }
  refuse(kUnknownModel, "\"{:.80}\" is not in the catalog; name other models to `nopal serve`", name);
}

void cancel_download(const Visit& visit) {
  visit.service.download.cancel();
  send_json(visit.reply, visit.service.download.state(), 202);
}

}  // namespace nopal::server
