// nopal run: one answer, or a chat.
#include "tools/cli/input.h"
#include "tools/cli/run/chat.h"
#include "tools/cli/run/conversation.h"
#include "tools/cli/run/options.h"
#include "tools/cli/run/request.h"
#include "tools/cli/speech/question.h"
#include "tools/common/rag_flags.h"
#include "tools/common/signals.h"

namespace nopal::cli {
namespace {

// The instruction first, then what was said, and then what was piped in.
std::string read_prompt(Invocation& invocation, const Json& spoken) {
  std::string prompt = invocation.text("prompt");
  const auto join = [&](const std::string& more) { prompt += (prompt.empty() || more.empty() ? "" : "\n\n") + more; };
  if (spoken.is_string()) join(spoken);
  const bool reads_input = invocation.has("prompt") || !(invocation.has("messages") || invocation.has("audio"));
  if (reads_input && !input_is_terminal()) join(read_piped_input(invocation));
  return prompt;
}

void run(Invocation& invocation) {
  invocation.failure = empty_result();
  const bool raw = invocation.has("raw"), has_messages = invocation.has("messages");
  if (raw && (has_messages || invocation.has("system") || invocation.has("tools") || invocation.has("image"))) {
    throw UsageError("--raw takes neither --system nor --messages nor --tools nor --image");
  }
  const Json settings = read_settings(invocation);

  Json messages = has_messages ? read_json_list(invocation, invocation.text("messages"), "messages") : Json::array();
  if (invocation.has("system")) messages.insert(messages.begin(), message("system", invocation.text("system")));
  Json images = Json::array();
  for (const Json& path : invocation.arguments.value("image", images)) images.push_back(image_part(invocation, path));
  const bool has_question = has_messages || invocation.has("prompt") || invocation.has("audio");
  if (input_is_terminal() && !raw && !has_question) return chat(invocation, settings, messages, images);

  const Json spoken = invocation.has("audio") ? read_spoken_question(invocation) : Json();
  const std::string prompt = read_prompt(invocation, spoken);
  if (spoken.is_object()) {
    const Json parts = Json::array({spoken});
    messages.push_back(message("user", prompt.empty() ? parts : after_images(parts, prompt)));
  } else if (!prompt.empty()) {
    messages.push_back(message("user", prompt));
  } else if (!has_messages) {
    throw UsageError("the prompt is empty; give one with -p, or pipe one in");
  }
  if (!images.empty()) {
    if (messages.empty() || !messages.back().contains("content") || messages.back().value("role", Json()) != "user") {
      throw UsageError("--image needs a question; give one with -p");
    }
    messages.back()["content"] = after_images(images, messages.back()["content"]);
  }
  Conversation conversation(invocation, settings);
  const Json completion = raw ? conversation.answer("prompt", prompt) : conversation.answer("messages", messages);
  if (completion["finish_reason"] == "cancelled") {
    invocation.failure = completion;
    stop_if_interrupted();
  }
  conversation.finish(completion);
}

}  // namespace

Command run_command() {
  Command command{
      "run",
      "Answer a prompt, or chat if there is none",
      {model_flag(),
       {"-p,--prompt", Flag::kText, "TEXT", "The prompt; piped input is added after it"},
       {"--system", Flag::kText, "TEXT", "The system prompt"},
       {"--messages", Flag::kText, "FILE", "The conversation so far: a JSON list of role and content"},
       {"--raw", Flag::kSwitch, "", "Continue the prompt as plain text, without the chat template"},
       {"--image", Flag::kTexts, "FILE", "A JPEG, PNG, WebP or GIF image to ask about; may be repeated"},
       {"--image-detail", Flag::kText, "low|high", "low is several times as fast (default: high)"},
       {"--audio", Flag::kText, "FILE", "A spoken question; it is transcribed unless the model hears it"},
       {"--speech-model", Flag::kText, "MODEL", "The model that transcribes --audio"},
       {"--schema", Flag::kText, "FILE", "A JSON Schema that the answer must satisfy"},
       {"--tools", Flag::kText, "FILE", "A JSON list of tool definitions; calls are printed a line each"},
       {"--tool-choice", Flag::kText, "CHOICE", "auto (the default), required, none, or the name of a tool"},
       {"--rag", Flag::kText, "PATH", "Answer from the documents in this file or folder"},
       {"--rag-model", Flag::kText, "MODEL", "The embedding model that searches them"},
       rerank_flag(),
       rerank_model_flag(),
       {"--draft-model", Flag::kText, "MODEL", "A small model with the same tokenizer, to speed up decoding"},
       {"--route", Flag::kText, "local|hybrid|cloud", "Who answers, as far as the configuration allows"},
       {"--threshold", Flag::kNumber, "X", "Hand off answers of less confidence; at most the configured one", 0, 1},
       {"--context", Flag::kInteger, "N", "Tokens of prompt and answer to keep (default: the model's limit)", 2}},
      run};
  std::ranges::copy(option_flags(), std::back_inserter(command.flags));
  return command;
}

}  // namespace nopal::cli
