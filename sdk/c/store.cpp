// The store of models.
#include "engine/store.h"
#include "hub/catalog.h"
#include "hub/download.h"
#include "hub/indexes.h"
#include "sdk/c/boundary.h"
#include "sdk/c/figures.h"
#include "sdk/c/handles.h"

using namespace nopal;
using namespace nopal::sdk;

namespace {

// A damaged file is still listed, so that it can be removed.
Json describe_method(const hub::Entry& entry) {
  try {
    const cact::Reader file(File::open(entry.path));
    const std::string method = engine::conversion_method(file);
    const bool has_source = !entry.name.ends_with(".cact");
    return {{"method", null_if_empty(method)}, {"optimizable", has_source && engine::is_optimizable(file)}};
  } catch (const Error&) {
    return {{"method", nullptr}, {"optimizable", false}};
  }
}

}  // namespace

nopal_status nopal_download(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    CallContext call(*self);
    const Request fields(request, "the request", {"model", "dry_run"});
    const std::string name = engine::settings_of(*self, fields->string("model")).source;
    if (fields->boolean("dry_run", false)) {
      const std::optional<hub::HubId> id = hub::find_hub_id(name);
      if (!id) fields->reject("model", "a hub id or a name from the catalog");
      return Json{{"name", name}, {"bytes", hub::download_size(*id, call)}};
    }
    return Json{{"name", name}, {"path", open_store(*self, call).source(name, call).string()}};
  });
}

nopal_status nopal_list(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    if (Request(request, "the request", {"catalog"})->boolean("catalog", false))
      return Json{{"catalog", hub::catalog()}};
    Json models = Json::array();
    for (const hub::Entry& entry : hub::Store(self->home, {}).list()) {
      models.push_back({{"name", entry.name},
                        {"path", entry.path.string()},
                        {"bytes", entry.bytes},
                        {"state", entry.unfinished  ? "unfinished"
                                  : entry.converted ? "ready"
                                                    : "downloaded"}});
      models.back().update(describe_method(entry));
    }
    Json indexes = Json::array();
    for (const hub::IndexEntry& entry : hub::list_indexes(self->home)) {
      indexes.push_back({{"name", entry.name},
                         {"path", entry.path.string()},
                         {"bytes", entry.bytes},
                         {"state", entry.is_orphaned ? "orphaned" : "ready"}});
    }
    return Json{{"home", self->home.string()}, {"models", models}, {"indexes", indexes}};
  });
}

nopal_status nopal_remove(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    const Request fields(request, "the request", {"model", "source"});
    const std::string name = engine::settings_of(*self, fields->string("model")).source;
    const hub::Store store(self->home, {});
    return Json{{"name", name},
                {"bytes", fields->boolean("source", false) ? store.remove_source(name) : store.remove(name)}};
  });
}

nopal_status nopal_verify(nopal_runtime* runtime, const char* request, nopal_result** result) {
  return respond(result, [&] {
    const auto self = share(runtime);
    const Path path = Request(request, "the request", {"file"})->string("file");
    const cact::Reader reader(File::open(path));
    reader.verify();
    return Json{{"path", path.string()}, {"bytes", reader.header().file_bytes}, {"tensors", reader.tensors().size()}};
  });
}
