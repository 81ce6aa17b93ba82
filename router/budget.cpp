#include "router/budget.h"

#include <chrono>
#include <optional>
#include <thread>

#include "support/error.h"
#include "support/stopwatch.h"

namespace nopal::router {

File Budget::lock_and_read() {
  constexpr double kSecondsToWait = 2;
  make_folders(file_.parent_path());
  File file = File::open_or_create(file_);
  for (const Stopwatch time; !file.try_lock(); std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    if (time.seconds() > kSecondsToWait) fail(ErrorKind::kIo, "another process keeps {} locked", file_.string());
  }
  record_ = {};
  if (file.size() > 0) file.read_at(0, std::as_writable_bytes(std::span(&record_, 1)));
  if (record_.version != Record().version) {
    fail(ErrorKind::kBadFile, "{} is damaged, or from a newer Nopal; remove it", file_.string());
  }
  return file;
}

bool Budget::spend(std::int64_t count, std::int64_t limit) {
  using namespace std::chrono;
  const std::lock_guard lock(mutex_);
  std::optional<File> file;
  if (!file_.empty()) file = lock_and_read();
  const std::int64_t today = floor<days>(system_clock::now()).time_since_epoch().count();
  if (record_.day != today) record_ = {.day = today};
  if (record_.spent >= limit) return false;
  record_.spent += count;
  if (file && count > 0) file->write_at(0, std::as_bytes(std::span(&record_, 1)));
  return true;
}

}  // namespace nopal::router
