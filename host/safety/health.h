// How the backends have been doing: their failures, and the steps that have not returned.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "host/plugins/backend.h"
#include "host/plugins/cache.h"
#include "support/stopwatch.h"

namespace nopal::host {

// Any thread may use it. Nothing here waits for a backend, so it still answers while one hangs.
class Health {
  struct Record;

 public:
  struct Failure {
    std::int64_t time;   // in seconds since 1970
    std::string reason;  // follows the backend's name
  };

  // Lives for as long as a step is on the backend.
  class Run {
   public:
    Run(Health& health, const Backend& backend);
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;
    ~Run();

   private:
    Record& record_;
  };

  // The latest failures are kept in `verdicts`, where other processes see them.
  Health(std::span<const Backend* const> backends, const Cache& verdicts);

  void record_failure(const Backend& backend, const std::string& reason);
  // In this process.
  std::uint64_t failures(const Backend& backend) const { return records_.at(&backend).failures; }
  std::uint64_t runs(const Backend& backend) const { return records_.at(&backend).ended; }
  // In any process.
  std::optional<Failure> last_failure(const Backend& backend) const;
  // Why it is not to be used, if a call has hung in any process.
  std::optional<std::string> earlier_hang(const Backend& backend) const;
  // For how long it has had work and has finished none.
  double stalled_seconds(const Backend& backend) const;

 private:
  struct Record {
    std::atomic<std::uint64_t> running = 0, ended = 0, failures = 0;
    Stopwatch clock;
    std::atomic<double> last_progress = 0;  // on that clock
    std::optional<Failure> last_failure;
  };

  const Cache& verdicts_;
  std::map<const Backend*, Record> records_;
  mutable std::mutex mutex_;
};

}  // namespace nopal::host
