// How long-running work talks to its caller, since the library never prints.
#pragma once

#include <string_view>

namespace nopal {

// The base class is silent.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // `done` of `total` units of `stage` are finished. Throws a kCancelled error once the caller wants to stop.
  virtual void progress(std::string_view /*stage*/, double /*done*/, double /*total*/) {}
  virtual void warn(std::string_view /*message*/) {}
};

}  // namespace nopal
