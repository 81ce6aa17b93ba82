// A runtime's warnings and progress, on their way to the app. Any thread may use them.
#pragma once

#include <nopal/nopal.h>

#include <deque>
#include <mutex>
#include <string>
#include <string_view>

#include "support/json_fwd.h"

namespace nopal::sdk {

class Events {
 public:
  // Without a callback, the latest are kept.
  Events(nopal_event_callback callback, void* user) : callback_(callback), user_(user), keeps_(callback == nullptr) {}

  void progress(std::string_view stage, double done, double total);
  void warn(std::string_view message) noexcept;
  Json take();
  void disconnect();

 private:
  struct Kept {
    std::string stage;  // empty for a warning
    std::string json;
  };

  void send(const Json& event, std::string_view stage);

  std::recursive_mutex mutex_;  // the callback may call the API
  nopal_event_callback callback_;
  void* user_;
  bool keeps_;
  std::deque<Kept> kept_;
};

}  // namespace nopal::sdk
