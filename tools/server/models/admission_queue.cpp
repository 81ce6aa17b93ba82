#include "tools/server/models/admission_queue.h"

#include "tools/server/http/http_error.h"

namespace nopal::server {

void AdmissionQueue::Release::operator()(AdmissionQueue* queue) const {
  const std::lock_guard lock(queue->mutex_);
  --queue->running_;
  queue->changed_.notify_all();
}

AdmissionQueue::Slot AdmissionQueue::enter(const Reply& reply) {
  std::unique_lock lock(mutex_);
  if (running_ + queue_.size() >= max_running_ + max_waiting_) {
    refuse(kBusy, "the server is busy, with {} requests running and {} waiting", running_, queue_.size());
  }
  const auto place = queue_.insert(queue_.end(), &reply);
  const auto has_room = [&] { return running_ < max_running_ || running_ < max_running_ + waiting_for_memory_(); };
  try {
    while (!reply.is_abandoned() && (place != queue_.begin() || !has_room())) changed_.wait_for(lock, kPollInterval);
  } catch (...) {
    queue_.erase(place);  // or every later request would wait behind it
    throw;
  }
  queue_.erase(place);
  changed_.notify_all();
  reply.stop_if_abandoned();
  ++running_;
  return Slot(this);
}

std::size_t AdmissionQueue::running() const {
  const std::lock_guard lock(mutex_);
  return running_;
}

std::size_t AdmissionQueue::waiting() const {
  const std::lock_guard lock(mutex_);
  return queue_.size();
}

}  // namespace nopal::server
