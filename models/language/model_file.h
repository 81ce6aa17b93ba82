// The language model in a .cact file, read but not yet placed on any backend.
#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

#include "models/cact/component.h"
#include "models/language/families/family.h"
#include "text/sampling/options.h"
#include "text/tokenizer/tokenizer.h"

namespace nopal::chat {
class Renderer;
}

namespace nopal::language {

class ModelFile {
 public:
  explicit ModelFile(std::shared_ptr<const cact::Reader> reader);

  const cact::Reader& reader() const { return *reader_; }
  const Family& family() const { return *family_; }
  const text::Tokenizer& tokenizer() const { return tokenizer_; }
  // The tokens that end an answer.
  const std::vector<text::Token>& end_tokens() const { return end_tokens_; }
  bool is_end_token(text::Token token) const { return std::ranges::count(end_tokens_, token) > 0; }
  // The publisher's settings. Without any, decoding is greedy.
  const text::SamplingOptions& sampling() const { return sampling_; }
  // Parses the chat template at the first call.
  const chat::Renderer& renderer() const;

  cact::TensorLookup lookup() const { return component_.lookup(); }
  // Its graph, in which each layer has the KV cache that it needs.
  Network network(std::uint32_t context) const;
  // Whether its conversion measured the keys. See families/kv_cache.h.
  bool has_measured_keys() const;

 private:
  std::shared_ptr<const cact::Reader> reader_;
  cact::Component component_;
  std::unique_ptr<Family> family_;
  text::Tokenizer tokenizer_;
  std::vector<text::Token> end_tokens_;
  text::SamplingOptions sampling_;
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const chat::Renderer> renderer_;
};

}  // namespace nopal::language
