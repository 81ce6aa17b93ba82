// The app's own way to the cloud, for a language that cannot keep one of the library's threads waiting in a callback.
#include <nopal/router.h>

#include <condition_variable>
#include <map>

#include "router/router.h"
#include "sdk/c/boundary.h"
#include "sdk/c/handles.h"

namespace nopal::sdk {
namespace {

// What the app has passed, and the waiting thread has not yet taken.
struct RelayedReply {
  int status = 0;
  std::string headers;
  std::string body;
  bool has_ended = false;
  std::string error;
};

// One for the process, so that an app needs no handle to reply. It is never destroyed, as a reply may come at any time.
struct Relay {
  static Relay& instance() {
    static auto* const relay = new Relay;
    return *relay;
  }

  std::mutex mutex;
  std::condition_variable arrival;
  std::uint64_t last_id = 0;
  std::map<std::uint64_t, RelayedReply> replies;
};

class RelayedExchange {
 public:
  explicit RelayedExchange(engine::EventChannel& events) : events_(events) {
    const std::lock_guard lock(relay_.mutex);
    id_ = ++relay_.last_id;
    relay_.replies[id_];
  }
  RelayedExchange(const RelayedExchange&) = delete;
  RelayedExchange& operator=(const RelayedExchange&) = delete;
  ~RelayedExchange() {
    const std::lock_guard lock(relay_.mutex);
    relay_.replies.erase(id_);
  }

  void run(HttpRequest request, const HttpReceiver& receive) {
    std::string body(std::exchange(request.body, {}));
    if (!events_.send(engine::RelayedRequest{id_, std::move(request), std::move(body)}))
      throw router::CloudError("the runtime whose events relay the requests has been freed");
    RelayedReply piece = take();
    while (receive(piece.status, piece.headers, piece.body) && !piece.has_ended) piece = take();
    events_.send(engine::RelayedRequest{id_});
    if (!piece.error.empty()) throw router::CloudError("the app's transport failed: " + piece.error, true);
  }

 private:
  // It has a status of 0 if nothing comes for a moment, which lets the receiver time out or cancel.
  RelayedReply take() {
    std::unique_lock lock(relay_.mutex);
    RelayedReply& reply = relay_.replies[id_];
    relay_.arrival.wait_for(lock, std::chrono::milliseconds(20), [&] { return reply.status != 0 || reply.has_ended; });
    return std::exchange(reply, {});
  }

  Relay& relay_ = Relay::instance();
  engine::EventChannel& events_;
  std::uint64_t id_;
};

void pass_on(const JsonFields& fields, std::string_view body) {
  const auto id = static_cast<std::uint64_t>(fields.integer("id", 1, INT64_MAX));
  const std::string headers = fields.string("headers", ""), error = fields.string("error", "");
  const bool has_ended = fields.boolean("end", false) || !error.empty();
  const bool needs_status = !has_ended || !body.empty() || fields.find("status") != nullptr;
  const int status = needs_status ? static_cast<int>(fields.integer("status", 100, 999)) : 0;

  Relay& relay = Relay::instance();
  const std::lock_guard lock(relay.mutex);
  const auto found = relay.replies.find(id);
  if (found == relay.replies.end() || found->second.has_ended) fail(ErrorKind::kCancelled, "request {} is over", id);
  RelayedReply& reply = found->second;
  if (status != 0) reply.status = status;
  if (!headers.empty()) reply.headers = headers;
  reply.body += body;
  reply.has_ended = has_ended;
  reply.error = error;
  relay.arrival.notify_all();
}

}  // namespace
}  // namespace nopal::sdk

using namespace nopal;
using namespace nopal::sdk;

nopal_status nopal_relay_cloud_requests(nopal_runtime* runtime) {
  return guard([&] {
    // The runtime owns its router, so a share of it here would never be dropped.
    share(runtime)->router->set_transport(
        [owner = std::weak_ptr(share(runtime))](const HttpRequest& request, const HttpReceiver& receive) {
          const std::shared_ptr<Runtime> self = owner.lock();
          if (!self) throw router::CloudError("the runtime whose events relay the requests has been freed");
          RelayedExchange(self->events).run(request, receive);
        });
  });
}

nopal_status nopal_relay_cloud_reply(const char* piece, const void* body, size_t size) {
  return guard([&] {
    if (body == nullptr && size > 0) fail(ErrorKind::kInvalidArgument, "the body is NULL");
    pass_on(*Request(piece, "the piece of the reply", {"id", "status", "headers", "end", "error"}),
            {static_cast<const char*>(body), size});
  });
}
