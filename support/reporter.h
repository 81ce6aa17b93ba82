// How long-running work talks to its caller, since the library never prints.
#pragma once

#include <string_view>
#include <utility>

namespace nopal {

// The base class is silent.
class Reporter {
 public:
  virtual ~Reporter() = default;

  // `done` of `total` units of `stage` are finished. Throws a kCancelled error once the caller wants to stop.
  virtual void progress(std::string_view /*stage*/, double /*done*/, double /*total*/) {}
  virtual void warn(std::string_view /*message*/) {}
  virtual bool cancelled() const { return false; }
};

// Makes a reporter this thread's for as long as it lives. A wait for an accelerator can occur anywhere below a call,
// and finds the call's reporter here.
class CurrentReporter {
 public:
  explicit CurrentReporter(Reporter& reporter) : outer_(std::exchange(current, &reporter)) {}
  CurrentReporter(const CurrentReporter&) = delete;
  CurrentReporter& operator=(const CurrentReporter&) = delete;
  ~CurrentReporter() { current = outer_; }

  // Null outside a call.
  static Reporter* get() { return current; }

 private:
  static inline thread_local Reporter* current = nullptr;
  Reporter* outer_;
};

}  // namespace nopal
