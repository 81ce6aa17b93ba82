// Answers requests on the device.
#pragma once

#include "engine/chat/output_stream.h"
#include "engine/chat/request.h"
#include "engine/model.h"
#include "models/vision/prompt_images.h"

namespace nopal::engine {

// Takes one request at a time, and keeps its KV cache between them.
class Generator {
 public:
  // The model must outlive it.
  explicit Generator(Model& model) : model_(model), session_(model.placed(), model.draft_model()) {}

  // Leaves retrieval and routing to its caller. `time` began with the call.
  // Without `may_drop_messages`, a chat that does not fit the context is a kTooLong error.
  ChatResult generate(const ChatRequest& request, bool may_drop_messages, OutputStream& output,
                      language::TokenObserver& observer, const Stopwatch& time, CallContext& call);
  language::Session& session() { return session_; }
  // Encoded images count as part of the cache.
  void trim(bool drop_cache) {
    session_.trim(drop_cache);
    if (drop_cache) image_cache_.clear();
  }

 private:
  Model& model_;
  language::Session session_;
  vision::ImageEmbeddingCache image_cache_;
};

}  // namespace nopal::engine
