#include "host/placement/measurements.h"

#include <cstring>

namespace nopal::host {

// An entry is the launch, and then the layers.
std::optional<BackendTimes> Measurements::find(Key key, std::size_t layers) {
  const std::lock_guard lock(mutex_);
  // Graphs of one shape share a key, though they may divide their ops into layers differently.
  const auto known = known_.find(key);
  if (known != known_.end() && known->second.layers.size() == layers) return known->second;
  BackendTimes times{0, std::vector<LayerTimes>(layers)};
  const bool is_found = cache_.read(key, [&](Cache::Bytes bytes) {
    if (bytes.size() != sizeof times.launch + layers * sizeof(LayerTimes)) return false;
    std::memcpy(&times.launch, bytes.data(), sizeof times.launch);
    std::memcpy(times.layers.data(), bytes.data() + sizeof times.launch, layers * sizeof(LayerTimes));
    return true;
  });
  if (!is_found) return std::nullopt;
  return known_[key] = std::move(times);
}

bool Measurements::keep(Key key, const BackendTimes& times) {
  std::string entry(reinterpret_cast<const char*>(&times.launch), sizeof times.launch);
  entry.append(reinterpret_cast<const char*>(times.layers.data()), times.layers.size() * sizeof(LayerTimes));
  cache_.write_text(key, entry);
  const std::lock_guard lock(mutex_);
  known_[key] = times;
  return cache_.read_text(key) == entry;
}

}  // namespace nopal::host
