#pragma once

#include <nopal/speech.h>
#include <mutex>

#include <map>

#include "tools/server/models/residents.h"

namespace nopal::server {

// The live caption streams that clients have open.
class CaptionStreams {
 public:
  struct Stream {
    Residents::Lease lease;
    Owned<nopal_stream> handle;
    Stopwatch since_used;
  };

  // Returns its id.
  std::string open(Residents::Lease lease, const Json& options);
  std::shared_ptr<Stream> find(const std::string& id);
  void close(const std::string& id);
  // Closes those that are no longer fed. Call it now and then.
  void sweep();
  std::size_t size() const;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Stream>> streams_;
};

}  // namespace nopal::server
