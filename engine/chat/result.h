// What a language model's answer is made of: events while it is written, and a result at its end.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/events.h"
#include "engine/search/rag.h"
#include "models/language/generation/session.h"
#include "text/chat/call_stream.h"

namespace nopal::engine {

struct Logprob {
  std::string bytes;  // of the token, which may be part of a character
  double value;
};

struct TokenLogprobs {
  Logprob chosen;
  std::vector<Logprob> top;
};

struct TextDelta {
  std::string_view text;
};

struct ReasoningDelta {
  std::string_view text;
};

// The passages that the answer will be based on.
struct Sources {
  std::span<const Passage> passages;
};

// Another answer replaces all that has been sent, but for sources and warnings.
struct Retraction {};

using ChatEvent =
    std::variant<TextDelta, ReasoningDelta, chat::ToolCallDelta, TokenLogprobs, Sources, Retraction, Warning>;
// Called on the request's thread. False cancels the answer.
using ChatListener = std::function<bool(const ChatEvent&)>;

enum class FinishReason { kStop, kToolCalls, kLength, kRepetition, kCancelled };

struct Recovery {
  std::string backend;
  std::string reason;
};

// Where a request would have been answered, and why.
struct RouteExplanation {
  const char* destination;              // "device", "larger_model" or "cloud"
  const char* cause;                    // for leaving the device's first model, or null
  std::optional<std::string> obstacle;  // that keeps it from the cloud
  std::string kind;                     // of request, if the confidence can tell
  std::optional<double> prompt_confidence;
};

struct ChatResult {
  std::string response;
  std::string reasoning;
  std::vector<chat::ToolCall> calls;  // none if the answer was cut
  FinishReason finish_reason = FinishReason::kCancelled;
  std::string stop_string;   // that ended the answer, if one did
  bool is_unusable = false;  // it ended in a loop, or before the call or value that it was to give
  std::optional<std::vector<TokenLogprobs>> logprobs;
  std::optional<std::uint64_t> seed;

  std::vector<Passage> sources;
  std::size_t dropped_messages = 0;
  std::vector<std::string> dropped_tools;

  std::optional<double> confidence;
  std::optional<double> confidence_threshold;
  bool confidence_calibrated = false;
  bool cloud_handoff = false;
  std::optional<std::string> cloud_handoff_reason;
  std::optional<RouteExplanation> route;  // only for a dry run

  language::Usage usage;
  std::vector<Recovery> recoveries;
  double first_token_seconds = 0;
  double total_seconds = 0;
};

}  // namespace nopal::engine
