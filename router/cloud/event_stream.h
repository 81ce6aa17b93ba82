#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace nopal::router {

// Splits server-sent events, wherever their bytes were cut.
class EventStream {
 public:
  using OnEvent = std::function<void(std::string_view data)>;

  void read(std::string_view bytes, const OnEvent& on_event);

 private:
  void end_line(const OnEvent& on_event);

  std::string line_;
  std::string data_;
  bool after_carriage_return_ = false;
};

}  // namespace nopal::router
