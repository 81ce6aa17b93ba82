// What an app asks of a language model. docs/api.md describes each option.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/search/rag.h"
#include "router/policy.h"
#include "text/chat/message.h"
#include "text/chat/tool.h"
#include "text/sampling/options.h"

namespace nopal::engine {

struct ImageSource {
  std::string path;    // of a file on this device,
  std::string url;     // or else a URL
  std::string detail;  // "auto", "high" or "low"; empty if it was not given
  std::string pixels;  // in place of both, as vision::pack_pixels gives them
};

struct ToolChoice {
  enum Mode { kAuto, kNone, kRequired };

  Mode mode = kAuto;
  std::string name;  // of the one tool that a required call must use, if any
};

struct ChatRequest {
  // One of these two.
  std::vector<chat::Message> messages;
  std::optional<std::string> prompt;
  std::optional<std::string> suffix;  // that the answer to a prompt must lead up to
  std::vector<ImageSource> images;    // that the messages' parts refer to
  bool continue_final_message = false;

  bool truncate = true;
  std::optional<std::uint32_t> max_tokens;
  std::vector<std::string> stop;
  text::SamplingOverrides sampling;  // over the model's own settings
  std::vector<text::LogitBias> logit_bias;
  std::optional<std::uint64_t> seed;
  bool stop_repetition = true;
  bool draft = true;
  std::optional<bool> thinking;
  std::optional<std::uint32_t> top_logprobs;

  std::optional<Json> schema;
  bool show_schema = true;
  bool strict = false;
  std::vector<chat::ToolDefinition> tools;
  ToolChoice tool_choice;
  bool parallel_tool_calls = true;
  std::optional<std::uint32_t> max_tools;

  std::optional<RagOptions> rag;
  router::PolicyOverrides router;

  bool may_call(const chat::ToolDefinition& tool) const {
    return tool_choice.mode != ToolChoice::kNone && (tool_choice.name.empty() || tool_choice.name == tool.name);
  }
};

}  // namespace nopal::engine
