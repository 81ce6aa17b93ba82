#include "tools/server/models/gate.h"

#include "tools/server/http/refusal.h"

namespace nopal::server {

void Gate::Leave::operator()(Gate* gate) const {
  const std::lock_guard lock(gate->mutex_);
  --gate->inside_;
  gate->changed_.notify_all();
}

Gate::Pass Gate::enter(const Reply& reply) {
  std::unique_lock lock(mutex_);
  if (inside_ + queue_.size() >= most_inside_ + most_waiting_) {
    refuse(kBusy, "the server is busy, with {} requests running and {} waiting", inside_, queue_.size());
  }
  const auto place = queue_.insert(queue_.end(), &reply);
  while (!reply.is_abandoned() && (place != queue_.begin() || inside_ == most_inside_))
    changed_.wait_for(lock, kGlance);
  queue_.erase(place);
  changed_.notify_all();
  reply.stop_if_abandoned();
  ++inside_;
  return Pass(this);
}

std::size_t Gate::inside() const {
  const std::lock_guard lock(mutex_);
  return inside_;
}

std::size_t Gate::waiting() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

}  // namespace nopal::server
