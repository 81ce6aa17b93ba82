// Retrieval-augmented generation: answering from the user's documents.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/search/index.h"
#include "text/chat/message.h"

namespace nopal::engine {

struct RagOptions {
  std::string index;  // the name of one that the app has opened or the configuration has, in place of the next three
  Path path;          // of a file or a folder
  std::string model;  // the name of an embedding model
  std::string encoding;
  SearchOptions search;
  bool background = false;  // answer from what is indexed, while the rest is indexed on another thread
  bool always = false;      // use even passages that seem irrelevant
};

// A session holds one, which keeps the shared index open from one request to the next. It costs nothing
// until it is used.
class Rag {
 public:
  struct Augmented {
    std::vector<Passage> passages;
    std::string text;  // the passages, and then the question
  };

  // `model` is the language model, whose tokenizer measures the passages.
  explicit Rag(std::shared_ptr<Model> model) : model_(std::move(model)) {}

  // Brings the index up to date, and joins the question to as many relevant passages as fit in `budget` tokens. The
  // question is the last of the messages.
  Augmented augment(const RagOptions& options, chat::Messages messages, std::size_t budget, Reporter& reporter);

  // The index closes once no session keeps it. The next request opens it again.
  void trim() { index_.reset(); }

 private:
  void follow(const RagOptions& options, Reporter& reporter);
  std::vector<Passage> search(const RagOptions& options, chat::Messages messages, Reporter& reporter);

  std::shared_ptr<Model> model_;
  std::shared_ptr<FollowedIndex> index_;
};

}  // namespace nopal::engine
