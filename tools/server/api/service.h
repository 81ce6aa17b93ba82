// What the endpoints share, and the endpoints.
#pragma once

#include "tools/server/api/metrics.h"
#include "tools/server/http/reply.h"
#include "tools/server/models/captions.h"
#include "tools/server/models/download.h"

namespace nopal::server {

struct Service {
  nopal_runtime* runtime;
  cli::Console& log;
  Json rag;  // as nopal_complete takes it, or null
  Shelf shelf;
  Residents residents;
  Gate text_gate;
  Gate audio_gate;
  Download download;
  CaptionStreams captions;
  Metrics metrics;
};

// One request at its endpoint.
struct Visit {
  Service& service;
  const Request& request;
  Reply& reply;
  std::string subject;  // the rest of the path, where the route ends in a slash
};

void complete_chat(const Visit& visit);
void complete_text(const Visit& visit);
void embed(const Visit& visit);
void transcribe(const Visit& visit);
void translate(const Visit& visit);
void open_captions(const Visit& visit);
void feed_captions(const Visit& visit);
void close_captions(const Visit& visit);
void list_models(const Visit& visit);
void show_model(const Visit& visit);
void show_health(const Visit& visit);
void show_metrics(const Visit& visit);
void show_status(const Visit& visit);
void show_plan(const Visit& visit);
void start_download(const Visit& visit);
void cancel_download(const Visit& visit);

}  // namespace nopal::server
