// The recordings of one request, and their places in the prompt of a model that hears.
#pragma once

#include <map>
#include <vector>

#include "engine/model.h"
#include "models/language/generation/insertion.h"
#include "text/chat/prompt.h"

namespace nopal::engine {

// Whether the model has an audio encoder, and every attachment of the chat is a recording.
bool hears_attachments(chat::Messages messages, const Model& model);

class PromptRecordings {
 public:
  // Decodes those of the chat. The model must outlive this.
  PromptRecordings(Model& model, chat::Messages messages, Reporter& reporter);

  // Replaces the one token of each of the prompt's recordings with those of its rows.
  void make_room(chat::Prompt& prompt) const;
  // For a prompt with that room. A recording is encoded only when its rows are asked for. The reporter and this must
  // outlive the insertions, which stay in order of position.
  void add_insertions(const chat::Prompt& prompt, std::vector<language::Insertion>& insertions, Reporter& reporter);

 private:
  text::Token token(std::string_view text) const;

  Model& model_;
  std::map<const Json*, std::vector<float>> samples_;  // by the message's part
  std::vector<float> rows_;                            // of the latest that was encoded
};

}  // namespace nopal::engine
