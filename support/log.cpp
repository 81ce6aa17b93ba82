#include "support/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "support/json.h"

namespace nopal {

bool append_line(const Path& path, std::string_view line) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return false;
  errno = ENOSPC;  // a short write sets none
  const bool written = write(file, line.data(), line.size()) == std::ssize(line);
  return close(file) == 0 && written;
}

void Log::write(Level severity, std::string_view event, const Json& fields) const {
  if (severity > level) return;
  Json entry = {{"time", utc_time(std::time(nullptr))}, {"level", kLevelNames[severity]}, {"event", event}};
  entry.update(fields);
  const std::string line = dump_json(entry) + '\n';
  if (file.empty()) {
    std::fputs(line.c_str(), stderr);
  } else {
    append_line(file, line);
  }
}

std::string utc_time(std::time_t time) {
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&time, &parts))};
}

}  // namespace nopal
