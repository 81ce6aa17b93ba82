// What a configuration means, and preparing a home for it.
#include "engine/prepare.h"
#include "sdk/c/boundary.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"
#include "sdk/c/settings.h"

namespace nopal::sdk {
namespace {

Json describe_pins(std::span<const host::Pin> pins) {
  Json list = Json::array();
  for (const host::Pin& pin : pins) {
    list.push_back({{"layers", pin.layers.text()},
                    {"phase", pin.phase ? Json(host::name_of(*pin.phase)) : Json()},
                    {"backend", pin.choices.empty() ? std::vector{pin.backend} : pin.choices},
                    {"origin", pin.origin}});
  }
  return list;
}

Json describe_model_settings(const engine::ModelSettings& model) {
  Json sampling = Json::object();
  for (const auto& [option, value] : model.sampling) sampling[option->name] = value;
  return {{"source", model.source},
          {"context", model.context > 0 ? Json(model.context) : Json()},
          {"sampling", sampling},
          {"draft_model", or_null(model.draft_model)},
          {"pins", describe_pins(model.pins)},
          {"preload", model.preload}};
}

Json describe_settings(const engine::Settings& settings) {
  Json models = Json::object(), indexes = Json::object();
  for (const auto& [name, model] : settings.models) models[name] = describe_model_settings(model);
  for (const auto& [name, index] : settings.indexes)
    indexes[name] = {{"path", index.path.string()}, {"model", index.model}};
  const engine::ServerSettings& server = settings.server;
  const std::uint64_t budget = settings.host.memory_bytes;
  return {
      {"file", null_if_empty(settings.file.string())},
      {"home", null_if_empty(settings.home.string())},
      {"probe", or_null(settings.probe)},
      {"memory_mb", budget > 0 ? Json(static_cast<double>(budget) / 1e6) : Json()},
      {"pins", describe_pins(settings.host.pins)},
      {"models", models},
      {"indexes", indexes},
      {"router", {{"mode", router::name_of(settings.router.policy.mode)}}},
      {"server",
       {{"host", or_null(server.host)},
        {"port", or_null(server.port)},
        {"api_key_env", or_null(server.api_key_env)},
        {"allow_hosts", server.allow_hosts},
        {"allow_origins", server.allow_origins},
        {"parallel", or_null(server.parallel)},
        {"queue", or_null(server.queue)},
        {"index", or_null(server.index)},
        {"stall_seconds", or_null(server.stall_seconds)}}},
      {"log", {{"level", Log::kLevelNames[settings.log.level]}, {"file", null_if_empty(settings.log.file.string())}}}};
}

Json describe_items(std::span<const engine::PreparedItem> items) {
  Json list = Json::array();
  for (const auto& [name, path] : items) list.push_back({{"name", name}, {"path", path.string()}});
  return list;
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_read_configuration(const char* options, nopal_result** result) {
  return respond(result, [&] { return describe_settings(read_settings(options)); });
}

nopal_status nopal_prepare(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    CallContext call(*self);
    const bool measures = Request(request, "the request", {"measure"})->boolean("measure", false);
    const engine::Prepared prepared = engine::prepare_home(self, measures, call);
    return Json{{"home", self->home.string()},
                {"models", describe_items(prepared.models)},
                {"indexes", describe_items(prepared.indexes)}};
  });
}
