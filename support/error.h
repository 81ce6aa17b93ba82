// The one exception type. It never leaves the library: the C API turns it into a status and a message.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace nopal {

enum class ErrorKind {
  kInvalidArgument,
  kNotFound,
  kBadFile,
  kUnsupported,
  kTooLong,
  kIo,
  kNetwork,
  kBackend,
  kOutOfMemory,
  kBusy,
  kCancelled,
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

// The message is one line that names the cause and, where there is one, the remedy.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nopal
