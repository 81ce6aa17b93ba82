// /v1/audio/notes: a summary, decisions and action items from a transcript's segments.
#include "tools/server/api/warnings.h"
#include "tools/server/api/wire.h"

namespace nopal::server {

void make_notes(const RequestContext& context) {
  const JsonBody body(context.request);
  Json request = picked(*body, {"segments", "summary_only"});
  if (request.contains("segments") && request["segments"].is_array()) {
    for (Json& segment : request["segments"]) {
      if (segment.is_object()) segment.erase("words");
    }
  }
  const std::string text = dump_json(request);
  check_text_size(text.size());

  const ModelInfo info = context.service.registry.find(body->string("model", ""), "language");
  const Admission admission = context.admit(info);
  const SessionPool::Lease session(admission.loaded->sessions, text);
  const Reply::Canceller canceller(context.reply, [&] { session->cancel(); });
  Json warnings = Json::array();
  const RuntimeListener listener = collect_warnings(context, warnings);
  Json notes = Json::parse(session->make_notes(text)), metadata = {{"warnings", warnings}};
  for (const char* key : {"finish_reason", "decode_tps"}) {
    metadata[key] = notes[key];
    notes.erase(key);
  }
  mark_origin(context, metadata);
  notes["nopal"] = std::move(metadata);
  send_json(context.reply, notes);
}

}  // namespace nopal::server
