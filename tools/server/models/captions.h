#pragma once

#include <map>
#include <mutex>

#include "tools/server/models/model_cache.h"

namespace nopal::server {

// The live caption streams that clients have open.
class CaptionStreams {
 public:
  struct Entry {
    Entry(ModelCache::Lease held, Stream opened) : lease(std::move(held)), stream(std::move(opened)) {}

    ModelCache::Lease lease;
    Stream stream;
    Stopwatch since_used;
    std::mutex feeding;
  };

  // Returns its id.
  std::string open(ModelCache::Lease lease, const Json& options);
  std::shared_ptr<Entry> find(const std::string& id);
  void close(const std::string& id);
  // Closes the streams that get no more audio. Call it periodically.
  void sweep();
  std::size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Entry>> streams_;
};

}  // namespace nopal::server
