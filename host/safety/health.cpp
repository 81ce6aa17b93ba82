#include "host/safety/health.h"

#include <fmt/format.h>

#include <cstdlib>
#include <ctime>

#include "host/plugins/fingerprint.h"

namespace nopal::host {
namespace {

Key last_failure_key(const Backend& backend) { return fingerprint("last failure", backend.identity()); }
Key hang_key(const Backend& backend) { return fingerprint("hang", backend.identity()); }

}  // namespace

Health::Run::Run(Health& health, const Backend& backend) : record_(health.records_.at(&backend)) {
  if (record_.running == 0) record_.last_progress = record_.clock.seconds();
  ++record_.running;
}

Health::Run::~Run() {
  record_.last_progress = record_.clock.seconds();
  ++record_.ended;
  --record_.running;
}

Health::Health(std::span<const Backend* const> backends, const Cache& verdicts) : verdicts_(verdicts) {
  for (const Backend* backend : backends) records_.try_emplace(backend);
}

void Health::record_failure(const Backend& backend, const std::string& reason) {
  const Failure failure{std::time(nullptr), reason};
  verdicts_.write_text(last_failure_key(backend), fmt::format("{} {}", failure.time, reason));
  if (backend.has_hung() && !verdicts_.read_text(hang_key(backend))) verdicts_.write_text(hang_key(backend), reason);
  const std::lock_guard lock(mutex_);
  Record& record = records_.at(&backend);
  ++record.failures;
  record.last_failure = failure;
}

std::optional<Health::Failure> Health::last_failure(const Backend& backend) const {
  if (const std::lock_guard lock(mutex_); failures(backend) > 0) return records_.at(&backend).last_failure;
  const std::optional<std::string> text = verdicts_.read_text(last_failure_key(backend));
  if (!text) return {};
  return Failure{std::strtoll(text->c_str(), nullptr, 10), text->substr(text->find(' ') + 1)};
}

std::optional<std::string> Health::earlier_hang(const Backend& backend) const {
  return backend.is_cpu() ? std::nullopt : verdicts_.read_text(hang_key(backend));
}

double Health::stalled_seconds(const Backend& backend) const {
  const Record& record = records_.at(&backend);
  return record.running > 0 ? record.clock.seconds() - record.last_progress : 0;
}

}  // namespace nopal::host
