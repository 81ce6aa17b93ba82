// The language model in a .cact file, read but not yet placed on any backend.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "models/cact/reader.h"
#include "models/language/family.h"
#include "models/template/chat_template.h"
#include "models/text/tokenizer.h"

namespace nopal::language {

class ModelFile {
 public:
  explicit ModelFile(std::unique_ptr<cact::Reader> reader);

  const cact::Reader& reader() const { return *reader_; }
  const Family& family() const { return *family_; }
  const text::Tokenizer& tokenizer() const { return tokenizer_; }
  // The tokens that end an answer.
  const std::vector<text::Token>& end_tokens() const { return end_tokens_; }
  // Parses the template. A base model has none.
  std::optional<ChatTemplate> chat_template() const;

  cact::TensorLookup lookup() const;
  // Half precision for a half-precision model, int8 for a quantized one.
  std::uint32_t cache_type() const;

 private:
  const Json& component() const;

  std::unique_ptr<cact::Reader> reader_;
  std::unique_ptr<Family> family_;
  text::Tokenizer tokenizer_;
  std::vector<text::Token> end_tokens_;
};

}  // namespace nopal::language
