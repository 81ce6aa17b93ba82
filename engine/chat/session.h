// One conversation's way from a request to its answer: retrieval, the local model and the router.
#pragma once

#include "engine/chat/local_model.h"
#include "router/confidence/calibration.h"

namespace nopal::engine {

// Takes one call at a time, but any thread may cancel.
class ChatSession {
 public:
  explicit ChatSession(std::shared_ptr<Model> model);

  // The listener may be empty.
  ChatResult complete(ChatRequest request, const ChatListener& listener);

  Model& model() const { return *first_.model; }
  void trim(bool drop_cache);
  void save(const Path& path) { first_.generator.session().save(path); }
  void restore(const Path& path);

  Cancellations cancellations{0};

 private:
  std::vector<Passage> add_passages(ChatRequest& request, CallContext& call);

  LocalModel first_;
  std::optional<LocalModel> larger_;  // opened when it is first needed
  Rag rag_;
};

}  // namespace nopal::engine
