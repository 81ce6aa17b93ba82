#include "engine/events.h"

#include <utility>

namespace nopal::engine {
namespace {

constexpr std::size_t kMaxKeptEvents = 256;

bool is_same_stage(const RuntimeEvent& a, const RuntimeEvent& b) {
  const auto *first = std::get_if<Progress>(&a), *second = std::get_if<Progress>(&b);
  return first != nullptr && second != nullptr && first->stage == second->stage;
}

}  // namespace

bool EventChannel::send(RuntimeEvent event) {
  const std::lock_guard lock(mutex_);
  if (!is_connected_) return false;
  if (callback_) {
    callback_(event);
    return true;
  }
  // A long stage would otherwise push out every warning.
  if (!kept_.empty() && is_same_stage(kept_.back(), event)) kept_.pop_back();
  if (kept_.size() == kMaxKeptEvents) kept_.pop_front();
  kept_.push_back(std::move(event));
  return true;
}

void EventChannel::warn(std::string_view message) noexcept {
  try {
    send(Warning{std::string(message)});
  } catch (...) {  // NOLINT(bugprone-empty-catch): plugins warn too, and nothing may unwind through them
  }
}

std::deque<RuntimeEvent> EventChannel::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(kept_, {});
}

void EventChannel::disconnect() {
  const std::lock_guard lock(mutex_);
  is_connected_ = false;
}

}  // namespace nopal::engine
