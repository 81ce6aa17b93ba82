#include "tools/server/start.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "support/strings.h"
#include "tools/common/rag_flags.h"
#include "tools/common/signals.h"
#include "tools/server/models/runtime.h"

namespace nopal::server {
namespace {

// A transcription keeps all the cores busy, and takes much memory.
constexpr std::size_t kMaxConcurrentRecordings = 2;

std::string read_key(const Json& settings) {
  const std::string variable = settings.value("api_key_env", "NOPAL_API_KEY");
  const char* inherited = std::getenv(variable.c_str());
  std::string key = settings.value("api_key", inherited != nullptr ? inherited : "");
  const bool can_be_sent = std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; });
  if (!can_be_sent || (key.empty() && settings.contains("api_key"))) {
    throw cli::UsageError("the API key must be one word of ASCII characters");
  }
  // Whoever names a variable expects a key to be asked for.
  if (key.empty() && settings.contains("api_key_env"))
    throw cli::UsageError("the variable that server.api_key_env names is not set");
  return key;
}

AccessPolicy read_access(const Json& settings, bool is_loopback) {
  const std::string host = settings["host"];
  AccessPolicy access{is_loopback, read_key(settings), {ascii_lower(host)}};
  if (!is_loopback && access.key.empty()) {
    throw cli::UsageError(fmt::format("other machines can reach {}, so listening there needs --api-key", host));
  }
  for (const Json& name : settings.value("allow_host", settings["allow_hosts"])) access.allow_host(name);
  for (const Json& origin : settings.value("allow_origin", settings["allow_origins"])) access.allow_origin(origin);
  return access;
}

Json read_served_rag(const cli::Invocation& invocation, const Json& settings) {
  const bool is_configured = !invocation.has("rag") && !invocation.has("rag_model") && settings.contains("index");
  Json rag = is_configured ? Json{{"index", settings["index"]}, {"rerank", cli::read_rerank(invocation)}}
                           : cli::read_rag(invocation);
  if (rag.contains("path")) rag["path"] = std::filesystem::absolute(invocation.text("rag")).string();
  if (!rag.is_null()) rag["background"] = true;
  return rag;
}

Log read_request_log(const Json& log) {
  return {
      static_cast<Log::Level>(std::ranges::find(Log::kLevelNames, log.value("level", "")) - Log::kLevelNames.begin()),
      log["file"].is_null() ? "" : log["file"].get<std::string>()};
}

void add_models(Service& service, const cli::Invocation& invocation, const Json& configured) {
  std::optional<std::string> draft_model;
  if (invocation.has("draft_model")) draft_model = invocation.text("draft_model");
  Json models = invocation.arguments.value("model", Json::array());
  if (draft_model && models.empty()) throw cli::UsageError("--draft-model needs a MODEL");
  for (const auto& entry : configured.items()) {
    if (std::count(models.begin(), models.end(), Json(entry.key())) == 0) models.push_back(entry.key());
  }
  for (const Json& model : models) {
    cli::stop_if_interrupted();
    const ModelInfo info = service.registry.add(model, std::exchange(draft_model, {}));
    service.cache.require_fit(info);
    if (info.is_preloaded) service.cache.lease(info)->model.plan();
  }
}

void hide_folders(Service& service, const Json& configuration, const Json& documents) {
  const auto hide_folder_of = [&](const Json& name) {
    if (const Path path = name.is_string() ? name.get<std::string>() : ""; path_exists(path))
      service.paths.hide(path.parent_path());
  };
  for (const ModelInfo& info : service.registry.list()) hide_folder_of(info.path);
  service.paths.hide(service.registry.home());
  hide_folder_of(configuration["file"]);
  const Json backends = Json::parse(service.runtime.backends())["backends"];
  for (const Json& backend : backends) service.paths.hide(Path(backend.value("path", "")).parent_path());
  if (documents.is_null()) return;
  const Path path = documents.value("path", "");
  service.paths.hide(std::filesystem::is_regular_file(path) ? path.parent_path() : path);
  hide_folder_of(documents["model"]);
  hide_folder_of(service.rag["rerank"]);
}

}  // namespace

Json read_server_settings(const cli::Invocation& invocation, const Json& configuration) {
  Json settings = {{"host", "127.0.0.1"}, {"port", 8080}, {"parallel", 16}, {"queue", 32}, {"stall_seconds", 60}};
  for (const auto& entry : configuration["server"].items()) {
    if (!entry.value().is_null()) settings[entry.key()] = entry.value();
  }
  settings.update(invocation.arguments);
  return settings;
}

std::shared_ptr<Service> start_service(cli::Invocation& invocation, const Json& configuration, bool is_loopback,
                                       PersistentState& persistent) {
  const Json settings = read_server_settings(invocation, configuration), rag = read_served_rag(invocation, settings);
  const AccessPolicy access = read_access(settings, is_loopback);
  Json options = invocation.runtime_options();
  const Json& configured_budget = configuration["memory_mb"];
  const double megabytes = settings.value(
      "memory", configured_budget.is_null() ? default_memory_budget() / 1e6 : configured_budget.get<double>());
  options["memory_mb"] = megabytes;
  const Runtime runtime = create_runtime(options, invocation.console);
  const auto waiting_for_memory = [runtime]() -> std::size_t {
    return Json::parse(runtime.backends())["memory"]["waiting"];
  };
  const std::size_t parallel = settings["parallel"], queue = settings["queue"];
  std::shared_ptr<Service> service(new Service{
      .runtime = runtime,
      .log = invocation.console,
      .request_log = read_request_log(configuration["log"]),
      .access = access,
      .stall_seconds = settings["stall_seconds"],
      .rag = rag,
      .tiktoken =
          invocation.has("tiktoken") ? std::optional(TiktokenVocabulary(invocation.text("tiktoken"))) : std::nullopt,
      .registry{runtime, configuration["models"], invocation.console},
      .cache{runtime,
             {megabytes > 0 ? static_cast<std::uint64_t>(megabytes * 1e6) : UINT64_MAX, parallel,
              settings.value("context", UINT32_MAX)}},
      .text_queue{parallel, queue, waiting_for_memory},
      .audio_queue{std::min(parallel, kMaxConcurrentRecordings), queue, [] { return std::size_t{0}; }},
      .download = persistent.download,
      .captions = persistent.captions,
      .metrics = persistent.metrics,
      .named_requests = persistent.named_requests});

  const RuntimeListener listener([&](const Json& event) {
    if (cli::interrupted()) runtime.cancel();
    if (event["type"] == "progress")
      invocation.console.progress(event.value("stage", ""), event["done"], event["total"]);
  });
  add_models(*service, invocation, configuration["models"]);
  const Json documents = rag.contains("index") ? configuration["indexes"][rag.value("index", "")] : rag;
  if (!rag.is_null()) {
    const Json index = rag.contains("index") ? Json{{"configured", rag["index"]}}
                                             : Json{{"path", rag["path"]}, {"encoding", rag["encoding"]}};
    Index(Model(runtime, documents["model"]), dump_json(index)).sync();
    if (const Json& name = rag["rerank"]; !name.is_null()) Model(runtime, name).plan();
  }
  invocation.console.end_progress();
  hide_folders(*service, configuration, documents);
  cli::stop_if_interrupted();
  return service;
}

}  // namespace nopal::server
