// What the endpoints share, and the endpoints.
#pragma once

#include "support/log.h"
#include "tools/server/api/metrics.h"
#include "tools/server/api/named_requests.h"
#include "tools/server/api/path_filter.h"
#include "tools/server/api/tiktoken.h"
#include "tools/server/http/access_policy.h"
#include "tools/server/http/reply.h"
#include "tools/server/models/admission_queue.h"
#include "tools/server/models/captions.h"
#include "tools/server/models/download.h"

namespace nopal::server {

// What outlasts a reload of the configuration.
struct PersistentState {
  Download download;
  CaptionStreams captions;
  Metrics metrics;
  NamedRequests named_requests;
};

// What one reading of the configuration makes. A request keeps the one that it began with.
struct Service {
  Runtime runtime;
  cli::Console& log;
  Log request_log;
  AccessPolicy access;
  double stall_seconds;
  Json rag;  // as nopal_complete takes it, or null
  std::optional<TiktokenVocabulary> tiktoken;
  ModelRegistry registry;
  ModelCache cache;
  AdmissionQueue text_queue;
  AdmissionQueue audio_queue;
  Download& download;
  CaptionStreams& captions;
  Metrics& metrics;
  NamedRequests& named_requests;
  PathFilter paths;
};

// "ok"; "degraded" once a backend has failed; or "stalled" while one has work and finishes none.
std::string health_of(const Service& service);

// A loaded model, and a turn to run it.
struct Admission {
  ModelCache::Lease loaded;
  AdmissionQueue::Slot slot;
};

// What an endpoint gets for one request.
struct RequestContext {
  // Waits for the turn, and throws if the server is busy or the client disconnects.
  [[nodiscard]] Admission admit(const ModelInfo& model) const {
    return {service.cache.lease(model),
            (model.kind == "speech" ? service.audio_queue : service.text_queue).enter(reply)};
  }

  Service& service;
  const Request& request;
  Reply& reply;
  std::string path_parameter;  // the rest of the path, where the route ends in a slash
};

void complete_chat(const RequestContext& context);
void complete_text(const RequestContext& context);
void create_response(const RequestContext& context);
void create_message(const RequestContext& context);
void count_message_tokens(const RequestContext& context);
void ollama_chat(const RequestContext& context);
void ollama_generate(const RequestContext& context);
void ollama_embed(const RequestContext& context);
void ollama_tags(const RequestContext& context);
void ollama_show(const RequestContext& context);
void ollama_version(const RequestContext& context);
void show_openapi(const RequestContext& context);
void embed(const RequestContext& context);
void rerank(const RequestContext& context);
void transcribe(const RequestContext& context);
void translate(const RequestContext& context);
void make_notes(const RequestContext& context);
void open_captions(const RequestContext& context);
void feed_captions(const RequestContext& context);
void close_captions(const RequestContext& context);
void list_models(const RequestContext& context);
void show_model(const RequestContext& context);
void show_health(const RequestContext& context);
void show_metrics(const RequestContext& context);
void show_status(const RequestContext& context);
void show_plan(const RequestContext& context);
void measure_plan(const RequestContext& context);
void show_download_size(const RequestContext& context);
void remove_download(const RequestContext& context);
void format_transcript(const RequestContext& context);
void parse_markdown(const RequestContext& context);
void stop_request(const RequestContext& context);
void start_download(const RequestContext& context);
void cancel_download(const RequestContext& context);

}  // namespace nopal::server
