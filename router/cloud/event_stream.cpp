#include "router/cloud/event_stream.h"

#include <utility>

namespace nopal::router {

void EventStream::read(std::string_view bytes, const OnEvent& on_event) {
  for (const char c : bytes) {
    if (std::exchange(after_carriage_return_, c == '\r') && c == '\n') continue;
    if (c == '\r' || c == '\n') {
      end_line(on_event);
    } else {
      line_ += c;
    }
  }
}

// Comments and other fields mean nothing here.
void EventStream::end_line(const OnEvent& on_event) {
  constexpr std::string_view kData = "data:", kByteOrderMark = "\xEF\xBB\xBF";
  const std::string whole = std::exchange(line_, {});
  std::string_view line = whole;
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.starts_with(kData)) {
    line.remove_prefix(kData.size());
    if (!data_.empty()) data_ += '\n';
    data_ += line.substr(line.starts_with(' ') ? 1 : 0);
  } else if (line.empty() && !data_.empty()) {
    on_event(std::exchange(data_, {}));
  }
}

}  // namespace nopal::router
