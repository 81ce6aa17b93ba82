#include "sdk/cactus/calls.h"

#include <algorithm>
#include <atomic>
#include <climits>
#include <cstdio>
#include <mutex>

namespace nopal::cactus {
namespace {

// Not a string, because reporting that memory ran out must not need any.
thread_local char last_error[2048];

std::atomic<int> log_level = kWarningLevel;
std::recursive_mutex log_mutex;  // the callback may call the API
cactus_log_callback_t log_callback = nullptr;
void* log_user = nullptr;

void note(const char* message) noexcept {
  std::snprintf(last_error, sizeof last_error, "%s", message);
  try {
    log(kErrorLevel, last_error);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report
  }
}

}  // namespace

void log(int level, const char* message) {
  const std::lock_guard lock(log_mutex);
  if (log_callback != nullptr && level >= log_level) log_callback(level, "nopal", message, log_user);
}

void note_failure() noexcept {
  try {
    throw;
  } catch (const std::exception& error) {
    note(error.what());
  } catch (...) {
    note("a callback threw an exception");
  }
}

int too_short(std::size_t needed, std::size_t capacity, const char* unit) noexcept {
  return guard(kTooShort, [&]() -> int {
    fail(ErrorKind::kTooLong, "the buffer is too small: it holds {} {}, and {} are needed", capacity, unit, needed);
  });
}

int write_text(std::string_view text, char* buffer, std::size_t size) {
  if (text.size() >= std::min<std::size_t>(size, INT_MAX)) {
    fail(ErrorKind::kTooLong, "the buffer is too small: it holds {} bytes, and {} are needed", size, text.size() + 1);
  }
  *std::ranges::copy(text, required(buffer, "the buffer")).out = '\0';
  return static_cast<int>(text.size());
}

void write_failure(char* buffer, std::size_t size) noexcept {
  if (buffer == nullptr || size == 0) return;
  *buffer = '\0';
  try {
    write_text(dump_json(response_from({{"success", false}, {"error", last_error}})), buffer, size);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the status and the last error tell of it
  }
}

Json response_from(const Json& result) {
  Json response = Json::parse(R"({
    "success": true, "error": null, "cloud_handoff": false, "cloud_handoff_reason": "", "response": "",
    "function_calls": [], "segments": [], "confidence": 0.0, "confidence_threshold": 0.0,
    "time_to_first_token_ms": 0.0, "total_time_ms": 0.0, "prefill_tps": 0.0, "decode_tps": 0.0, "ram_usage_mb": 0.0,
    "prefill_tokens": 0, "decode_tokens": 0})");
  for (const auto& item : response.items()) {
    if (const Json value = result.value(item.key(), Json()); !value.is_null()) item.value() = value;
  }
  response["total_tokens"] = result.value("prefill_tokens", 0) + result.value("decode_tokens", 0);
  return response;
}

Options::Options(const char* text)
    : json_(is_given(text) ? parse_json(text, "the options", ErrorKind::kInvalidArgument) : Json::object()),
      fields_(json_, "the options", ErrorKind::kInvalidArgument) {}

}  // namespace nopal::cactus

const char* cactus_get_last_error() { return nopal::cactus::last_error; }

void cactus_log_set_level(int level) { nopal::cactus::log_level = level; }

void cactus_log_set_callback(cactus_log_callback_t callback, void* user) {
  const std::lock_guard lock(nopal::cactus::log_mutex);
  nopal::cactus::log_callback = callback;
  nopal::cactus::log_user = user;
}
