#include "tools/server/serve.h"

#include "tools/common/rag_flags.h"

namespace nopal::cli {

Command serve_command() {
  return {
      "serve",
      "Serve the OpenAI, Anthropic and Ollama APIs, and a page to try models on",
      {{"[MODEL]", Flag::kTexts, "", "Models to serve beside the stored ones; NAME=MODEL chooses the name"},
       {"--host", Flag::kText, "H", "The address to listen on (default: 127.0.0.1); beyond loopback, needs a key"},
       {"--port", Flag::kInteger, "N", "0 takes any that is free (default: 8080)", 0, 65535},
       {"--api-key", Flag::kText, "KEY", "What clients must send as their key (default: $NOPAL_API_KEY)"},
       {"--allow-host", Flag::kTexts, "NAME", "A name beside localhost that clients may use for it; may be repeated"},
       {"--allow-origin", Flag::kTexts, "ORIGIN", "A web page's or app's origin that may call it; may be repeated"},
       {"--parallel", Flag::kInteger, "N", "Requests to work on at once (default: 16)", 1, 256},
       {"--queue", Flag::kInteger, "N", "Requests that may wait; more get 429 (default: 32)", 0, 256},
       {"--memory", Flag::kNumber, "MB", "The budget for models, caches and scratch (default: half the memory)", 0,
        1e9},
       {"--context", Flag::kInteger, "N", "Tokens of prompt and answer, at most (default: each model's limit)", 2},
       {"--draft-model", Flag::kText, "MODEL", "A small model with the same tokenizer, to speed up the first MODEL"},
       {"--rag", Flag::kText, "PATH", "Answer chats from this file or folder, or index of the configuration"},
       {"--rag-model", Flag::kText, "MODEL", "The embedding model for --rag"},
       rerank_flag(),
       rerank_model_flag(),
       {"--tiktoken", Flag::kText, "FILE", "The vocabulary of the token ids that clients send for embeddings"}},
      server::serve};
}

}  // namespace nopal::cli
