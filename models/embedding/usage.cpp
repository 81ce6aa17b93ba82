#include "models/embedding/usage.h"

#include "support/json.h"

namespace nopal::embedding {
namespace {

Pooling pooling_named(const std::string& name) {
  if (name == "cls") return Pooling::kFirst;
  if (name == "lasttoken") return Pooling::kLast;
  if (name == "mean") return Pooling::kMean;
  if (name == "max") return Pooling::kMax;
  fail(ErrorKind::kUnsupported, "the pooling \"{:.80}\" is not supported; cls, lasttoken, mean and max are", name);
}

}  // namespace

Usage::Usage(const JsonFields& settings, const Shape& shape)
    : most_tokens(settings.integer("max_tokens", 4, shape.positions - shape.first_position)),
      lowers_case(settings.boolean("lower_case")),
      pooling(pooling_named(settings.string("pooling"))),
      normalizes(settings.boolean("normalize")),
      plain_prompt(settings.string("prompt")),
      query_prompt(settings.string("query_prompt")),
      passage_prompt(settings.string("passage_prompt")),
      accepts_prompted_text(settings.boolean("accepts_prompted_text", false)) {}

std::string Usage::prompted(const std::string& prompt, const std::string& text) const {
  const bool has_prompt = accepts_prompted_text && (text.starts_with(query_prompt) || text.starts_with(passage_prompt));
  return has_prompt ? text : prompt + text;
}

}  // namespace nopal::embedding
