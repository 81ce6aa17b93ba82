#include "tools/server/models/captions.h"

#include "tools/server/http/http_error.h"
#include "tools/server/http/random_id.h"

namespace nopal::server {
namespace {

constexpr std::size_t kMaxStreams = 8;
constexpr double kSecondsBeforeExpiry = 60;

}  // namespace

std::string CaptionStreams::open(ModelCache::Lease lease, const Json& options) {
  Stream stream(lease->model, dump_json(options));
  std::string id = random_id("stream_");
  const std::lock_guard lock(mutex_);
  if (streams_.size() == kMaxStreams) refuse(kBusy, "the server is busy, with {} live streams", kMaxStreams);
  streams_[id] = std::make_shared<Entry>(std::move(lease), std::move(stream));
  return id;
}

std::shared_ptr<CaptionStreams::Entry> CaptionStreams::find(const std::string& id) {
  const std::lock_guard lock(mutex_);
  const auto found = streams_.find(id);
  if (found == streams_.end()) {
    refuse(kNotFound, "there is no such stream; one ends after {} s without audio", kSecondsBeforeExpiry);
  }
  found->second->since_used = {};
  return found->second;
}

void CaptionStreams::close(const std::string& id) {
  const std::lock_guard lock(mutex_);
  streams_.erase(id);
}

void CaptionStreams::sweep() {
  const std::lock_guard lock(mutex_);
  for (const auto& [id, stream] : streams_) {
    if (stream.use_count() > 1) stream->since_used = {};  // it is being fed
  }
  std::erase_if(streams_, [](const auto& entry) { return entry.second->since_used.seconds() > kSecondsBeforeExpiry; });
}

std::size_t CaptionStreams::size() const {
  const std::lock_guard lock(mutex_);
  return streams_.size();
}

}  // namespace nopal::server
