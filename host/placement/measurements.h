// The times that backends took for the layers of a program. They are kept for later starts where the cache allows.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "host/plugins/cache.h"

namespace nopal::host {

// In seconds, without the launch. 0 where unknown.
struct LayerTimes {
  double prefill = 0;      // of the largest step
  double decode = 0;       // of one token
  double half_decode = 0;  // likewise, on a CPU whose KV cache is half precision for an accelerator's sake
  std::uint64_t ops = 0;   // that the backend took
};

struct BackendTimes {
  double launch = 0;
  std::vector<LayerTimes> layers;
};

// Any thread may use it.
class Measurements {
 public:
  Measurements(Path folder, std::function<void(std::string_view)> warn)
      : cache_(std::move(folder), kMaxBytes, std::move(warn)) {}

  std::optional<BackendTimes> find(Key key, std::size_t layers);
  // False if later starts will not find them.
  bool keep(Key key, const BackendTimes& times);

 private:
  static constexpr std::uint64_t kMaxBytes = 1'000'000;

  Cache cache_;
  std::mutex mutex_;
  std::map<Key, BackendTimes> known_;
};

}  // namespace nopal::host
