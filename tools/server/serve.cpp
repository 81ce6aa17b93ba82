#include "tools/server/serve.h"

#include <cstdlib>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <future>

#include "tools/common/invocation.h"
#include "tools/common/signals.h"
#include "tools/server/api/routes.h"
#include "tools/server/http/http_server.h"
#include "tools/server/service_manager.h"
#include "tools/server/start.h"

namespace nopal::server {
namespace {

constexpr std::chrono::milliseconds kTick(100);
constexpr unsigned kTicksBetweenNotices = 5, kTicksBetweenSweeps = 20;

// By default glibc keeps freed memory in an arena for each thread, and the server has many threads.
void keep_heap_small() {
#ifdef __GLIBC__
  mallopt(M_ARENA_MAX, 2);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
#endif
}

void trim_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void announce(const std::string& url, const std::vector<ModelInfo>& models, cli::Invocation& invocation) {
  Json ids = Json::array();
  std::string lines;
  for (const ModelInfo& info : models) {
    ids.push_back(info.id);
    lines += fmt::format("  {} ({})\n", info.id, info.kind);
  }
  invocation.show({{"url", url}, {"models", ids}}, [&](const Json& /*result*/) {
    return fmt::format("Listening on {0}, with the OpenAI API at {0}/v1\n{1}", url,
                       lines.empty() ? "There are no models yet: the page downloads them.\n" : lines);
  });
}

// Reads the configuration again on another thread, since that may convert a model. A bad file changes nothing.
void reload(cli::Invocation& invocation, const Json& listening, bool is_loopback, PersistentState& persistent,
            Routes& routes) {
  notify_service_manager("RELOADING=1");
  const std::shared_ptr<Service> old = routes.service();
  try {
    const Json configuration = invocation.configuration(), settings = read_server_settings(invocation, configuration);
    const std::shared_ptr<Service> fresh = start_service(invocation, configuration, is_loopback, persistent);
    if (settings["host"] != listening["host"] || settings["port"] != listening["port"]) {
      invocation.console.warn("a new host or port takes a restart");
    }
    routes.replace(fresh);
    old->runtime.trim(R"({"drop_cache": true})");
    fresh->request_log.write(Log::kInfo, "reloaded", Json::object());
    invocation.console.note("The configuration was reloaded.");
  } catch (const std::exception& error) {
    old->request_log.write(Log::kError, "reload_failed", {{"message", error.what()}});
    invocation.console.warn(fmt::format("keeping the old configuration: {}", error.what()));
  }
  notify_service_manager("READY=1");
}

// A stalled backend stops the notices, so that the service manager restarts the server.
void wait_a_tick(const Routes& routes, unsigned tick) {
  std::this_thread::sleep_for(kTick);
  if (tick % kTicksBetweenNotices == 0 && has_service_manager() && health_of(*routes.service()) != "stalled")
    notify_service_manager("WATCHDOG=1");
}

void run_until_stopped(HttpServer& http, Routes& routes, PersistentState& persistent,
                       const std::function<void()>& on_hangup) {
  std::future<void> reloading;
  unsigned tick = 1;
  for (; cli::stop_signals() == 0; ++tick) {
    wait_a_tick(routes, tick);
    const bool is_reloading =
        reloading.valid() && reloading.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    if (!is_reloading && cli::take_hangup()) reloading = std::async(std::launch::async, on_hangup);
    if (tick % kTicksBetweenSweeps != 0) continue;
    http.sweep();
    persistent.captions.sweep();
    routes.service()->cache.sweep();
    trim_heap();
  }
  notify_service_manager("STOPPING=1");
  http.refuse_new_requests();
  persistent.download.cancel();
  if (http.open_requests() > 0) routes.service()->log.warn("finishing the open requests; a second signal cancels them");
  while (http.open_requests() > 0 && cli::stop_signals() == 1) wait_a_tick(routes, ++tick);
}

}  // namespace

void serve(cli::Invocation& invocation) {
  cli::catch_hangups();
  const Json configuration = invocation.configuration(), settings = read_server_settings(invocation, configuration);
  ListenSocket port(settings["host"], settings["port"]);
  const bool is_loopback = port.is_loopback();
  keep_heap_small();

  PersistentState persistent{.download{invocation.runtime_options(), invocation.console}};
  Routes routes(start_service(invocation, configuration, is_loopback, persistent));
  HttpServer http(port, routes);
  announce(port.url(), routes.service()->registry.list(), invocation);
  notify_service_manager("READY=1");
  run_until_stopped(http, routes, persistent, [&] { reload(invocation, settings, is_loopback, persistent, routes); });
}

}  // namespace nopal::server
