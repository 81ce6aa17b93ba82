// What a plugin calls. No exception may go back through it.
#include <cstring>

#include "host/execution/thread_team.h"
#include "host/plugins/backend.h"
#include "host/safety/weight_files.h"
#include "plugin-api/kit/weights.h"

namespace nopal::host {

struct Backend::Callbacks {
  static const Backend& self(const npl_host* host) { return *static_cast<const Backend*>(host->context); }

  static Key entry_key(Key owner, const npl_span* span, const char* variant) {
    return fingerprint(owner, span_fingerprint(*span), variant != nullptr ? variant : "");
  }

  static npl_status load_compiled(const Backend& backend, Key key, npl_cache_reader reader, void* argument) {
    try {
      const std::optional<Artifact::Bytes> bytes = backend.find_compiled(key);
      const npl_status status = bytes ? reader(argument, bytes->data(), bytes->size()) : NPL_UNAVAILABLE;
      for (const Artifact* artifact : backend.artifacts_) artifact->release();
      return status;
    } catch (const Error& error) {
      backend.services_.warn(error.what());
      return NPL_FAILED;
    }
  }

  static npl_status load(const npl_host* host, const npl_span* span, const char* variant, npl_cache_reader reader,
                         void* argument) {
    const Backend& backend = self(host);
    if (backend.storage_.is_off || backend.storage_.writer) return NPL_UNAVAILABLE;
    try {
      if (backend.has_artifacts() &&
          load_compiled(backend, entry_key(backend.target_.key(), span, variant), reader, argument) == NPL_OK) {
        return NPL_OK;
      }
      npl_status status = NPL_UNAVAILABLE;
      const bool is_loaded =
          backend.services_.compile_cache.read(entry_key(backend.identity_, span, variant), [&](Cache::Bytes bytes) {
            status = reader(argument, bytes.data(), bytes.size());
            return status == NPL_OK;
          });
      if (!is_loaded && backend.has_artifacts()) {
        backend.services_.warn(
            fmt::format("{} compiles layers {} to {} now, since what was compiled ahead does not serve this model, "
                        "context and plan",
                        backend.name(), span->ops[0]->layer, span->ops[span->op_count - 1]->layer));
      }
      return status == NPL_OK && !is_loaded ? NPL_FAILED : status;
    } catch (const std::bad_alloc&) {
      return NPL_OUT_OF_MEMORY;
    }
  }

  static void store(const npl_host* host, const npl_span* span, const char* variant, const void* data,
                    std::uint64_t bytes) {
    const Backend& backend = self(host);
    const Cache::Bytes entry(static_cast<const std::byte*>(data), bytes);
    if (backend.storage_.is_off) return;
    try {
      bool is_intact = false;
      const auto check_weights = [&] {
        WeightFiles({span->ops, span->op_count}).require_intact();
        is_intact = true;
      };
      backend.thread_ ? backend.thread_->unless_abandoned(check_weights) : check_weights();
      if (!is_intact) return;
      if (ArtifactWriter* writer = backend.storage_.writer.get())
        return writer->add_program(backend.target_, entry_key(backend.target_.key(), span, variant), entry);
      backend.services_.compile_cache.write(entry_key(backend.identity_, span, variant), entry);
    } catch (const std::exception&) {
      return;  // the next start compiles again
    }
  }

  static npl_status report(const npl_host* host, float done) {
    const Backend& backend = self(host);
    return !backend.thread_ || backend.thread_->report(done) ? NPL_OK : NPL_CANCELLED;
  }
};

const void* Backend::host_extension(const npl_host* /*host*/, const char* name) {
  static constexpr npl_ext_cache kCache{sizeof kCache, Callbacks::load, Callbacks::store};
  static constexpr npl_ext_progress kProgress{sizeof kProgress, Callbacks::report};
  if (name == nullptr) return nullptr;
  if (std::strcmp(name, NPL_EXT_WEIGHTS) == 0) return &kit::weights_extension();
  if (std::strcmp(name, NPL_EXT_PROGRESS) == 0) return &kProgress;
  return std::strcmp(name, NPL_EXT_CACHE) == 0 ? &kCache : nullptr;
}

void Backend::parallel_for(const npl_host* host, std::uint32_t count, npl_task task, void* argument) {
  const Backend& backend = Callbacks::self(host);
  ThreadTeam& team = backend.own_team_ ? *backend.own_team_ : backend.services_.team;
  const CrashWatch* watch = backend.loaded_.watch.get();
  if (watch == nullptr) return team.run(count, task, argument);
  team.for_each(count, [=](std::uint32_t index, std::uint32_t thread) {
    const CrashWatch::Call call(watch);
    task(argument, index, thread);
  });
}

}  // namespace nopal::host
