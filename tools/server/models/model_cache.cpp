#include "tools/server/models/model_cache.h"

#include <unistd.h>

#include <fstream>
#include <utility>

#include "tools/server/http/http_error.h"

namespace nopal::server {
namespace {

constexpr double kSecondsBeforeTrimming = 60;

auto of_model(const ModelInfo& info) {
  return [&info](const ModelCache::Lease& loaded) { return loaded->info.source() == info.source(); };
}

bool is_idle(const ModelCache::Lease& loaded) { return loaded.use_count() == 1; }

}  // namespace

ModelCache::Lease ModelCache::lease(const ModelInfo& info) {
  require_fit(info);
  if (const std::lock_guard lock(mutex_); Lease loaded = touch(info)) return loaded;
  // Checking a file takes a while, during which the other models must stay usable.
  Lease opened = std::make_shared<LoadedModel>(info, open(info), limits_.sessions);
  const std::lock_guard lock(mutex_);
  if (Lease loaded = touch(info)) return loaded;
  models_.push_back(opened);
  for (auto each = models_.begin(); each != models_.end() && file_bytes() > limits_.bytes;) {
    each = is_idle(*each) && !(*each)->info.is_preloaded ? models_.erase(each) : std::next(each);
  }
  return opened;
}

ModelCache::Lease ModelCache::touch(const ModelInfo& info) {
  const auto found = std::ranges::find_if(models_, of_model(info));
  if (found == models_.end()) return nullptr;
  models_.splice(models_.end(), models_, found);
  (*found)->since_used = {};
  (*found)->is_trimmed = false;
  return *found;
}

void ModelCache::require_fit(const ModelInfo& info) const {
  if (info.bytes_with_draft() <= limits_.bytes) return;
  refuse(kNoMemory, "\"{}\" takes {}{}, and the budget is {}; raise memory_mb or --memory", info.id,
         cli::format_bytes(info.bytes_with_draft()), info.draft_bytes > 0 ? " with its draft model" : "",
         cli::format_bytes(limits_.bytes));
}

void ModelCache::sweep() {
  const std::lock_guard lock(mutex_);
  for (const Lease& loaded : models_) {
    if (!is_idle(loaded)) loaded->since_used = {};
    if (loaded->since_used.seconds() > kSecondsBeforeTrimming && !std::exchange(loaded->is_trimmed, true))
      loaded->sessions.trim();
  }
}

bool ModelCache::close(const ModelInfo& info) {
  const std::lock_guard lock(mutex_);
  models_.remove_if([&](const Lease& loaded) { return of_model(info)(loaded) && is_idle(loaded); });
  return std::ranges::none_of(models_, of_model(info));
}

bool ModelCache::is_open(const ModelInfo& info) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(models_, of_model(info));
}

std::uint64_t ModelCache::open_bytes() const {
  const std::lock_guard lock(mutex_);
  return file_bytes();
}

std::uint64_t ModelCache::file_bytes() const {
  std::uint64_t bytes = 0;
  for (const Lease& loaded : models_) bytes += loaded->info.bytes_with_draft();
  return bytes;
}

Model ModelCache::open(const ModelInfo& info) const {
  Json options = {{"context", info.context > 0 ? Json(context_of(info)) : Json()}};
  if (info.draft_model) options["draft_model"] = *info.draft_model;
  try {
    return {runtime_, info.source(), dump_json(options)};
  } catch (const Exception& failure) {
    refuse(kInternalError, "cannot load \"{}\": {}", info.id, failure.what());
  }
}

std::uint64_t default_memory_budget() {
  std::uint64_t bytes = static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  if (std::uint64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) bytes = std::min(bytes, limit);
  return bytes / 2;
}

}  // namespace nopal::server
