// What the endpoints read and write alike.
#pragma once

#include "support/json.h"
#include "tools/server/api/service.h"
#include "tools/server/http/http_error.h"

namespace nopal::server {

// Tokenizing takes time before any context can refuse it. This is about a million tokens.
constexpr std::size_t kMaxTextBytes = 4 << 20;

// A request's body. Keys that the server does not know are ignored, as clients expect.
class JsonBody {
 public:
  explicit JsonBody(const Request& request);
  JsonBody(const JsonBody&) = delete;
  JsonBody& operator=(const JsonBody&) = delete;

  const JsonFields* operator->() const { return &fields_; }
  const JsonFields& operator*() const { return fields_; }

 private:
  Json json_;
  JsonFields fields_;
};

JsonFields fields_of(const Json& object, std::string what);
// A missing key counts as an empty object, or an empty list.
JsonFields object_in(const JsonFields& fields, const char* key);
std::vector<JsonFields> objects_in(const JsonFields& fields, const char* key);
// For keys that would change the answer, and so must not be ignored. An empty value passes.
void refuse_any_of(const JsonFields& fields, std::initializer_list<const char*> keys, std::string_view advice);
// An object of those keys that the request has.
Json picked(const JsonFields& fields, std::initializer_list<const char*> keys);
// A string, or a list of up to `max_count`.
std::vector<std::string> read_texts(const JsonFields& fields, const char* key, std::size_t max_count);
// Whether a prompt or an input is a list of numbers, or of lists.
bool has_token_ids(const Json& input);
void check_text_size(std::size_t bytes);

void send_json(Reply& reply, const Json& value, int status = 200);

// Says in `result` where it was answered, and the same in headers and metrics. It becomes the response's "nopal".
void mark_origin(const RequestContext& context, Json& result);
// Ends a request whose `result` says that it was cancelled. A stream that was stopped by name first gets that result.
[[noreturn]] void refuse_as_cancelled(const RequestContext& context, bool streams, Json result);

}  // namespace nopal::server
