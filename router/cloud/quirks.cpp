#include "router/cloud/quirks.h"

#include <fmt/format.h>

#include <array>

#include "support/json.h"
#include "support/regex.h"

namespace nopal::router {
namespace {

// An answer still meets its request without these, or is checked here. Each has the quirk of its index.
constexpr std::array kOptionalParameters = {"temperature",         "top_p",         "seed", "stop",
                                            "parallel_tool_calls", "stream_options"};
enum Quirk : unsigned { kRenamesLimit = kOptionalParameters.size(), kNeedsSignatures, kReasons };

bool mentions(std::string_view message, std::string_view pattern) {
  return Regex(fmt::format(R"(\b({})\b)", pattern), Regex::kCaselessMultiline).search(message) == true;
}

// Gemini rejects a call that it did not make itself, unless the call carries this.
void sign_calls(Json& messages) {
  for (Json& message : messages) {
    if (!message.contains("tool_calls")) continue;
    for (Json& call : message["tool_calls"]) {
      if (call.contains("extra_content")) continue;
      call["extra_content"]["google"]["thought_signature"] = "skip_thought_signature_validator";
    }
  }
}

}  // namespace

Json Quirks::adapt(Json body, std::vector<std::string>& dropped) const {
  for (unsigned i = 0; i < kOptionalParameters.size(); ++i) {
    if (has(i) && body.erase(kOptionalParameters[i]) > 0) dropped.emplace_back(kOptionalParameters[i]);
  }
  if (has(kNeedsSignatures)) sign_calls(body["messages"]);
  if (!body.contains("max_tokens")) return body;
  const std::int64_t limit = body["max_tokens"].get<std::int64_t>() + (reasons() ? reasoning_tokens_ : 0);
  // Servers on a local network may ignore the limit's new name. OpenAI's newer models refuse the old one, and say so.
  if (has(kRenamesLimit)) body.erase("max_tokens");
  body[has(kRenamesLimit) ? "max_completion_tokens" : "max_tokens"] = limit;
  return body;
}

bool Quirks::reasons() const { return has(kReasons); }

bool Quirks::learn_from_refusal(std::string_view message, const Json& sent) {
  if (!mentions(message, "HTTP 400|HTTP 422")) return false;
  if (sent.contains("max_tokens") && mentions(message, "max_completion_tokens")) return learn(kRenamesLimit);
  if (mentions(message, "thought.signatures?")) return learn(kNeedsSignatures);
  // A value that is only out of range says nothing of the next request's.
  const bool is_lasting = mentions(message, "unsupported|not support(ed)?|unknown|unrecognized");
  bool has_learnt = false;
  for (unsigned i = 0; i < kOptionalParameters.size(); ++i) {
    if (sent.contains(kOptionalParameters[i]) && mentions(message, kOptionalParameters[i]))
      has_learnt |= learn(i, is_lasting);
  }
  return has_learnt;
}

bool Quirks::learn_that_it_reasons() { return reasoning_tokens_ > 0 && learn(kReasons); }

bool Quirks::learn(unsigned quirk, bool is_lasting) {
  const bool is_new = !has(quirk);
  bits_ |= 1U << quirk;
  if (is_lasting) known_ |= 1U << quirk;
  return is_new;
}

}  // namespace nopal::router
