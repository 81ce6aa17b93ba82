#include "sdk/events.h"

#include <utility>

#include "support/json.h"

namespace nopal::sdk {
namespace {

constexpr std::size_t kMostKeptEvents = 256;

}  // namespace

void Events::progress(std::string_view stage, double done, double total) {
  send({{"type", "progress"}, {"stage", stage}, {"done", done}, {"total", total}}, stage);
}

void Events::warn(std::string_view message) noexcept {
  try {
    send({{"type", "warning"}, {"message", message}}, "");
  } catch (...) {  // NOLINT(bugprone-empty-catch): plugins warn too, and nothing may unwind through them
  }
}

Json Events::take() {
  const std::lock_guard lock(mutex_);
  Json events = Json::array();
  for (const Kept& event : std::exchange(kept_, {})) events.push_back(Json::parse(event.json));
  return events;
}

void Events::disconnect() {
  const std::lock_guard lock(mutex_);
  callback_ = nullptr;
  keeps_ = false;
}

void Events::send(const Json& event, std::string_view stage) {
  const std::lock_guard lock(mutex_);
  if (callback_ != nullptr) callback_(user_, dump_json(event).c_str());
  if (!keeps_) return;
  // A long stage would otherwise push out every warning.
  if (!stage.empty() && !kept_.empty() && kept_.back().stage == stage) kept_.pop_back();
  if (kept_.size() == kMostKeptEvents) kept_.pop_front();
  kept_.push_back({std::string(stage), dump_json(event)});
}

}  // namespace nopal::sdk
