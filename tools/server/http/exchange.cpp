#include "tools/server/http/exchange.h"

#include "tools/server/http/random_id.h"
#include "tools/server/http/refusal.h"
#include "tools/server/http/socket.h"

namespace nopal::server {
namespace {

constexpr std::size_t kMostHeaderBytes = 32 << 10, kStreamBuffer = 16 << 10;
// A comment keeps a silent stream from timing out.
constexpr std::string_view kHeartbeat = ":\n\n";
constexpr double kSecondsBetweenHeartbeats = 10;

MHD_Result on_header(void* headers, MHD_ValueKind /*kind*/, const char* name, const char* value) {
  static_cast<Pairs*>(headers)->emplace_back(in_lower_case(name), value != nullptr ? value : "");
  return MHD_YES;
}

std::string as_last_response(Reply& reply) {
  const Reply::Head head = reply.head();
  const std::string body = reply.take_body();
  std::string text = fmt::format("HTTP/1.1 {} {}\r\n", head.status, mhd().MHD_get_reason_phrase_for(head.status));
  for (const auto& [name, value] : head.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + fmt::format("Connection: close\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
}

}  // namespace

Exchange::Exchange(Site& site, MHD_Connection* connection, const char* method, const char* path)
    : site_(site), connection_(connection), socket_(socket_of(connection)), request_{method, path} {
  reply_.add_header("X-Request-Id", random_id("req_"));
  reply_.add_header("Cache-Control", "no-store");
  reply_.add_header("X-Content-Type-Options", "nosniff");
}

Exchange::~Exchange() {
  if (worker_.joinable()) {
    // Again and again, since cancelling stops only a call that has begun.
    do reply_.abandon();
    while (!reply_.await_finish());
    worker_.join();
  }
  const int status = reply_.head().status;
  site_.record(route_.name, status == 0 || reply_.is_abandoned() ? kAbandoned.status : status, time_.seconds());
}

bool Exchange::begin(HeldBytes& held, bool is_stopping) {
  return attempt([&] {
    read_headers();
    route_ = site_.admit(request_);
    if (is_stopping) refuse(kStopping, "the server is shutting down");
    intake_.emplace(connection_, request_, route_.body, held);
  });
}

bool Exchange::take(std::string_view piece) {
  return attempt([&] { intake_->take(piece); });
}

bool Exchange::respond() {
  const auto start = [&] {
    intake_->finish();
    worker_ = std::thread(&Exchange::work, this);
  };
  if (!attempt(start)) return false;
  while (!reply_.await_head()) {
    if (has_hung_up(socket_)) return false;
  }
  const Reply::Head head = reply_.head();
  std::string body = head.is_stream ? "" : reply_.take_body();
  const std::unique_ptr<MHD_Response, void (*)(MHD_Response*)> response(
      head.is_stream ? mhd().MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kStreamBuffer, on_room, this, nullptr)
                     : mhd().MHD_create_response_from_buffer(body.size(), body.data(), MHD_RESPMEM_MUST_COPY),
      mhd().MHD_destroy_response);
  if (!response) return false;
  for (const auto& [name, value] : head.headers) {
    mhd().MHD_add_response_header(response.get(), name.c_str(), value.c_str());
  }
  return mhd().MHD_queue_response(connection_, head.status, response.get()) == MHD_YES;
}

// The library cannot answer in the middle of a body, so a refusal goes straight to the socket.
bool Exchange::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (...) {
    site_.explain_failure(reply_);
  }
  send_last_words(socket_, as_last_response(reply_));
  return false;
}

void Exchange::read_headers() {
  if (mhd().MHD_get_connection_info(connection_, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size >
      kMostHeaderBytes) {
    refuse(kHeadersTooLarge, "the address and the headers may have {} bytes", kMostHeaderBytes);
  }
  mhd().MHD_get_connection_values(connection_, MHD_HEADER_KIND, on_header, &request_.headers);
}

void Exchange::work() noexcept {
  try {
    route_.answer(request_, reply_);
  } catch (...) {
    site_.explain_failure(reply_);
  }
  reply_.finish();
}

ssize_t Exchange::on_room(void* self, std::uint64_t /*position*/, char* buffer, std::size_t size) {
  auto& exchange = *static_cast<Exchange*>(self);
  for (const Stopwatch silence; silence.seconds() < kSecondsBetweenHeartbeats;) {
    const std::optional<std::size_t> count = exchange.reply_.read({buffer, size});
    if (!count) return MHD_CONTENT_READER_END_OF_STREAM;
    if (*count > 0) return static_cast<ssize_t>(*count);
    if (has_hung_up(exchange.socket_)) return MHD_CONTENT_READER_END_WITH_ERROR;
  }
  return static_cast<ssize_t>(kHeartbeat.copy(buffer, size));
}

}  // namespace nopal::server
