#include "tools/server/api/routes.h"

#include "tools/server/api/page.h"
#include "tools/server/api/protocol.h"
#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr BodyLimit kNoBody, kSmallBody{64 << 10}, kJsonBody{64 << 20}, kSamplesBody{2 << 20}, kFormBody{1 << 30, true};

struct Endpoint {
  bool has(std::string_view wanted) const {
    const std::string_view own = path;
    return own.ends_with('/') ? wanted.starts_with(own) && wanted != own : wanted == own;
  }

  std::string_view method;
  const char* path;
  BodyLimit body;
  void (*answer)(const RequestContext&);
  bool needs_key = true;
};

constexpr Endpoint kEndpoints[] = {
    {"POST", "/v1/chat/completions", kJsonBody, complete_chat},
    {"POST", "/v1/completions", kJsonBody, complete_text},
    {"POST", "/v1/responses", kJsonBody, create_response},
    {"POST", "/v1/embeddings", kJsonBody, embed},
    {"POST", "/v1/rerank", kJsonBody, rerank},
    {"POST", "/v1/audio/transcriptions", kFormBody, transcribe},
    {"POST", "/v1/audio/translations", kFormBody, translate},
    {"POST", "/v1/audio/notes", kJsonBody, make_notes},
    {"GET", "/v1/models", kNoBody, list_models},
    {"GET", "/v1/models/", kNoBody, show_model},
    {"POST", "/v1/messages", kJsonBody, create_message},
    {"POST", "/v1/messages/count_tokens", kJsonBody, count_message_tokens},
    {"POST", "/api/chat", kJsonBody, ollama_chat},
    {"POST", "/api/generate", kJsonBody, ollama_generate},
    {"POST", "/api/embed", kJsonBody, ollama_embed},
    {"GET", "/api/tags", kNoBody, ollama_tags},
    {"POST", "/api/show", kSmallBody, ollama_show},
    {"GET", "/api/version", kNoBody, ollama_version},
    {"GET", "/openapi.yaml", kNoBody, show_openapi, false},
    {"GET", "/health", kNoBody, show_health, false},
    {"GET", "/metrics", kNoBody, show_metrics},
    {"POST", "/nopal/captions", kSmallBody, open_captions},
    {"POST", "/nopal/captions/", kSamplesBody, feed_captions},
    {"DELETE", "/nopal/captions/", kNoBody, close_captions},
    {"GET", "/nopal/status", kNoBody, show_status},
    {"GET", "/nopal/plan/", kNoBody, show_plan},
    {"POST", "/nopal/plan/", kNoBody, measure_plan},
    {"GET", "/nopal/catalog/", kNoBody, show_download_size},
    {"DELETE", "/nopal/catalog/", kNoBody, remove_download},
    {"POST", "/nopal/transcript", kJsonBody, format_transcript},
    {"POST", "/nopal/markdown", BodyLimit{1 << 20}, parse_markdown},
    {"DELETE", "/nopal/requests/", kNoBody, stop_request},
    {"POST", "/nopal/download", kSmallBody, start_download},
    {"DELETE", "/nopal/download", kNoBody, cancel_download},
};

constexpr Metric kRequests{"nopal_requests_total", "Requests that have ended; 499 means that the client left"};
constexpr Metric kDuration{"nopal_request_duration_seconds", "From a request's headers to the end of its response"};

const Endpoint& endpoint_for(std::string_view method, const std::string& path) {
  const Endpoint* other = nullptr;
  for (const Endpoint& endpoint : kEndpoints) {
    if (!endpoint.has(path)) continue;
    if (endpoint.method == method) return endpoint;
    other = &endpoint;
  }
  if (other != nullptr) refuse(kWrongMethod, "{} takes {}", other->path, other->method);
  refuse(kNotFound, "there is nothing at {:.80}; /openapi.yaml lists the endpoints, and OpenAI's are under /v1", path);
}

// An endpoint that takes a file reports a bad one itself. Any other bad file is the server's.
ErrorCode error_code_of(nopal_status status) {
  switch (status) {
    case NOPAL_INVALID_ARGUMENT: return kInvalid;
    case NOPAL_UNSUPPORTED: return kUnsupported;
    case NOPAL_TOO_LONG: return kContextExceeded;
    case NOPAL_NETWORK_FAILED: return kCloudFailed;
    case NOPAL_OUT_OF_MEMORY: return kNoMemory;
    case NOPAL_CANCELLED: return kClientClosed;
    case NOPAL_BUSY: return kBusy;
    default: return kInternalError;
  }
}

HttpError current_error() {
  try {
    throw;
  } catch (const HttpError& error) {
    return error;
  } catch (const Exception& failure) {
    return {error_code_of(failure.status()), failure.what()};
  } catch (const Error& error) {
    return {error.kind() == ErrorKind::kInvalidArgument ? kInvalid : kInternalError, error.what()};
  } catch (const std::bad_alloc&) {
    return {kNoMemory, "out of memory"};
  } catch (const std::exception& error) {
    return {kInternalError, error.what()};
  }
}

}  // namespace

std::shared_ptr<Service> Routes::service() const {
  const std::lock_guard lock(mutex_);
  return service_;
}

void Routes::replace(std::shared_ptr<Service> service) {
  const std::lock_guard lock(mutex_);
  service_.swap(service);
}

Route Routes::admit(const Request& request, Reply& head) {
  const std::shared_ptr<Service> current = service();
  current->access.check_host(request);
  const std::string_view method = request.method == "HEAD" ? "GET" : std::string_view(request.method);
  // The page holds no secret, and other sites may link to it.
  if (const PageFile* file = find_page_file(request.path); file != nullptr && method == "GET") {
    return {"page", kNoBody, [file](const Request&, Reply& reply) { send_page_file(*file, reply); }};
  }
  current->access.check_origin(request, head);
  if (is_preflight(request)) return {"preflight", kNoBody, send_preflight};
  const Endpoint& endpoint = endpoint_for(method, request.path);
  if (endpoint.needs_key) current->access.check_key(request);
  return {endpoint.path, endpoint.body, [current, &endpoint](const Request& whole, Reply& reply) {
            const NamedRequests::Entry entry(current->named_requests, whole, reply);
            endpoint.answer({*current, whole, reply, whole.path.substr(std::string_view(endpoint.path).size())});
          }};
}

void Routes::send_error(const Request& request, Reply& reply) {
  const HttpError error = current_error();
  const int status = error.code.status;
  if (status >= kInternalError.status && status != kStopping.status) service()->log.warn(error.what());
  send_failure(request, reply, error.code, service()->paths.apply(error.what()));
}

void Routes::record(const char* route, int status, double seconds) {
  const std::shared_ptr<Service> current = service();
  // A monitor asks for these every few seconds.
  const bool is_routine =
      status == 200 && (route == std::string_view("/health") || route == std::string_view("/metrics"));
  if (!is_routine)
    current->request_log.write(status >= 500            ? Log::kError
                               : status == kBusy.status ? Log::kWarning
                                                        : Log::kInfo,
                               "http",
                               {{"route", route}, {"status", status}, {"total_time_ms", std::round(seconds * 1e3)}});
  current->metrics.count(kRequests, fmt::format(R"(route="{}",status="{}")", route, status));
  current->metrics.observe(kDuration, fmt::format(R"(route="{}")", route), seconds);
}

}  // namespace nopal::server
