// The models that are open. The library's memory budget decides which of them hold memory.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>

#include "support/stopwatch.h"
#include "tools/server/models/model_registry.h"
#include "tools/server/models/session_pool.h"

namespace nopal::server {

struct LoadedModel {
  LoadedModel(ModelInfo listed, Model opened, std::size_t max_sessions)
      : info(std::move(listed)), model(std::move(opened)), sessions(model, max_sessions) {}

  const ModelInfo info;
  const Model model;
  SessionPool sessions;
  Stopwatch since_used;
  bool is_trimmed = false;
};

class ModelCache {
 public:
  struct Limits {
    std::uint64_t bytes;
    std::size_t sessions;  // of each model
    std::uint32_t context;
  };

  // The model stays open for as long as this lives.
  using Lease = std::shared_ptr<LoadedModel>;

  ModelCache(Runtime runtime, Limits limits) : runtime_(std::move(runtime)), limits_(limits) {}

  // While the open files exceed the budget, it closes the idle models that were used longest ago, because what an
  // accelerator holds is freed in no other way. It never waits for another request.
  Lease lease(const ModelInfo& info);
  void require_fit(const ModelInfo& info) const;
  std::uint32_t context_of(const ModelInfo& info) const { return std::min(info.context, limits_.context); }

  // Gives back the scratch memory and mapped pages of models that have been idle. Call it periodically.
  void sweep();

  // Closes the model if it is open. False if it is in use.
  bool close(const ModelInfo& info);

  bool is_open(const ModelInfo& info) const;
  std::uint64_t open_bytes() const;

 private:
  Lease touch(const ModelInfo& info);
  std::uint64_t file_bytes() const;
  Model open(const ModelInfo& info) const;

  const Runtime runtime_;
  const Limits limits_;
  mutable std::mutex mutex_;
  std::list<Lease> models_;  // the most recently leased last
};

// Half of what the machine or its container has.
std::uint64_t default_memory_budget();

}  // namespace nopal::server
