#include "models/embedding/model.h"

#include <algorithm>

#include "support/json.h"
#include "text/tokenizer/unicode.h"

namespace nopal::embedding {
namespace {

// Enough that unpacking the weights costs little, and few enough that the activations stay in the cache.
constexpr std::uint32_t kStepTokens = 512;
constexpr std::uint32_t kStepTexts = 32;

std::size_t room_of(const Shape& shape, const Usage& usage, const text::Tokenizer& tokenizer) {
  // Gemma's tokenizer has a token for images that its text models lack. `frame` refuses a text that holds it.
  if (tokenizer.size() > shape.vocabulary && !shape.decoder) {
    fail(ErrorKind::kBadFile, "the tokenizer has {} tokens, but the model only {}", tokenizer.size(), shape.vocabulary);
  }
  const std::size_t added = tokenizer.prefix().size() + tokenizer.suffix().size();
  if (added == 0 || added >= usage.most_tokens) {
    fail(ErrorKind::kUnsupported, "the tokenizer puts {} tokens around a text, where an embedding model expects 1 or 2",
         added);
  }
  return usage.most_tokens - added;
}

}  // namespace

Model::Model(const host::Runtime& runtime, const cact::Component& component)
    : shape_(JsonFields(component.settings(), component.file_name()).at("config")),
      usage_({component.settings(), component.file_name()}, shape_),
      head_(component, usage_, shape_.width),
      tokenizer_(component.blob("tokenizer")),
      room_(room_of(shape_, usage_, tokenizer_)),
      network_(shape_, component.lookup(), component.cache_type(), component.name()),
      program_(
          runtime, network_.graph, {network_.rows},
          kit::make_limits(std::max(kStepTokens, usage_.most_tokens), kStepTexts, kStepTexts, usage_.most_tokens)) {
  host::warn_if_slow(runtime, program_.ops(), program_.placement(host::Phase::kPrefill));
}

std::vector<text::Token> Model::tokenize(std::string_view text) const {
  // sentence-transformers strips a text too, which matters to tokenizers that keep spaces.
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  return usage_.lowers_case ? tokenizer_.encode(text::to_lowercase(text)) : tokenizer_.encode(text);
}

std::vector<text::Token> Model::frame(std::span<const text::Token> tokens) const {
  std::vector<text::Token> framed;
  for (const auto part : {tokenizer_.prefix(), tokens.first(std::min(room_, tokens.size())), tokenizer_.suffix()}) {
    framed.insert(framed.end(), part.begin(), part.end());
  }
  if (std::ranges::any_of(framed, [&](std::uint32_t token) { return token >= shape_.vocabulary; })) {
    fail(ErrorKind::kBadFile, "the tokenizer makes a token that the model does not have");
  }
  return framed;
}

}  // namespace nopal::embedding
