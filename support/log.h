// A log of JSON lines, each with its time, level and event.
#pragma once

#include <array>
#include <ctime>
#include <string>
#include <string_view>

#include "support/file.h"
#include "support/json_fwd.h"

namespace nopal {

// One write to a file that is open for appending, so that the lines of several processes do not mix, and a log that was
// rotated starts anew. False, with errno set, if it fails.
bool append_line(const Path& path, std::string_view line);

// Any thread may use it.
struct Log {
  enum Level { kOff, kError, kWarning, kInfo };
  static constexpr std::array<std::string_view, 4> kLevelNames = {"off", "error", "warning", "info"};

  // `fields` is an object. A full disk loses the line, and does not fail the request.
  void write(Level severity, std::string_view event, const Json& fields) const;

  Level level = kOff;
  Path file;  // standard error if it is empty
};

// Such as "2027-01-31T08:15:00Z".
std::string utc_time(std::time_t time);

}  // namespace nopal
