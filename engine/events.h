// A runtime's warnings, progress and relayed requests, on their way to the app.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "support/http.h"

namespace nopal::engine {

struct Warning {
  std::string message;
};

struct Progress {
  std::string stage;
  double done;
  double total;
};

// A request that the app has offered to send to the cloud. It comes again without `request` once it is over.
struct RelayedRequest {
  std::uint64_t id;
  std::optional<HttpRequest> request;  // whose body is the next member
  std::string body;
};

using RuntimeEvent = std::variant<Warning, Progress, RelayedRequest>;

// Any thread may use it.
class EventChannel {
 public:
  using Callback = std::function<void(const RuntimeEvent&)>;

  // Without a callback, the latest events are kept for `take`.
  explicit EventChannel(Callback callback) : callback_(std::move(callback)) {}

  // False if nobody listens any more.
  bool send(RuntimeEvent event);
  void warn(std::string_view message) noexcept;
  std::deque<RuntimeEvent> take();
  // No event is delivered or kept afterwards.
  void disconnect();

 private:
  std::recursive_mutex mutex_;  // the callback may call the API
  const Callback callback_;
  bool is_connected_ = true;
  std::deque<RuntimeEvent> kept_;
};

}  // namespace nopal::engine
