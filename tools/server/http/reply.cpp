#include "tools/server/http/reply.h"

#include "tools/server/http/http_error.h"

namespace nopal::server {
namespace {

// Each write wakes this server's connection and the client, and takes a core from the model. So once a stream is under
// way, the events of a fast model are sent a few at a time, still more often than an eye can tell.
constexpr std::chrono::milliseconds kWriteInterval(40);
constexpr std::size_t kUndelayedWrites = 3;

}  // namespace

Reply::Canceller::Canceller(Reply& reply, std::function<void()> cancel) : reply_(reply) {
  const std::lock_guard lock(reply_.mutex_);
  reply_.cancel_ = std::move(cancel);
}

Reply::Canceller::~Canceller() {
  const std::lock_guard lock(reply_.mutex_);
  reply_.cancel_ = nullptr;
}

void Reply::add_header(std::string name, std::string value) {
  const std::lock_guard lock(mutex_);
  head_.headers.emplace_back(std::move(name), std::move(value));
}

void Reply::send(int status, std::string type, std::string body) {
  const std::lock_guard lock(mutex_);
  head_.status = status;
  head_.headers.emplace_back("Content-Type", std::move(type));
  body_ = std::move(body);
}

void Reply::send_event(std::string_view data, std::string_view name) {
  const std::string name_line = name.empty() ? "" : fmt::format("event: {}\n", name);
  stream(fmt::format("{}data: {}\n\n", name_line, data), "text/event-stream", ":\n\n");
}

// A blank line would not parse, but a space before the next value does.
void Reply::send_line(std::string_view json) { stream(fmt::format("{}\n", json), "application/x-ndjson", " "); }

void Reply::stream(std::string_view text, const char* type, std::string_view heartbeat) {
  ++events_sent_;
  {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(head_.is_stream, true)) {
      head_.status = 200;
      head_.headers.emplace_back("Content-Type", type);
      head_.heartbeat = heartbeat;
    }
    body_ += text;
    if (is_pausing_) return;
  }
  changed_.notify_one();
}

void Reply::finish() {
  const std::lock_guard lock(mutex_);
  is_finished_ = true;
  changed_.notify_one();
}

void Reply::stop_if_abandoned() const {
  if (is_abandoned_) refuse(kClientClosed, "the client has gone");
}

Reply::Head Reply::head() const {
  const std::lock_guard lock(mutex_);
  return head_;
}

bool Reply::await_head() {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, kPollInterval, [&] { return is_finished_ || head_.is_stream; });
}

bool Reply::await_finish() {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, kPollInterval, [&] { return is_finished_; });
}

std::optional<std::size_t> Reply::read(std::span<char> buffer) {
  std::unique_lock lock(mutex_);
  is_pausing_ = true;
  changed_.wait_until(lock, next_write_, [&] { return is_finished_; });
  is_pausing_ = false;
  changed_.wait_for(lock, kPollInterval, [&] { return is_finished_ || !body_.empty(); });
  if (is_finished_ && body_.empty()) return std::nullopt;
  const std::size_t count = body_.copy(buffer.data(), buffer.size(), bytes_read_);
  bytes_read_ += count;
  if (count > 0 && bytes_read_ == body_.size()) {
    body_.resize(bytes_read_ = 0);
    if (++writes_ >= kUndelayedWrites) next_write_ = std::chrono::steady_clock::now() + kWriteInterval;
  }
  return count;
}

std::string Reply::take_body() {
  const std::lock_guard lock(mutex_);
  return std::move(body_);
}

void Reply::abandon() {
  const std::lock_guard lock(mutex_);
  if (is_finished_) return;
  is_abandoned_ = true;
  if (cancel_) cancel_();
}

}  // namespace nopal::server
