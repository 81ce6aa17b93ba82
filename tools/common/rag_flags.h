// The flags of a search, which `search`, `run` and `serve` share.
#pragma once

#include "tools/common/invocation.h"

namespace nopal::cli {

inline Flag rerank_flag() {
  return {"--rerank", Flag::kSwitch, "",
          "Order the best passages with a cross-encoder, which is slower and more exact"};
}

inline Flag rerank_model_flag() {
  return {"--rerank-model", Flag::kText, "MODEL", "The cross-encoder; it implies --rerank"};
}

// The value of the key "rerank": a model's name, or null.
inline Json read_rerank(const Invocation& invocation) {
  if (invocation.has("rerank_model")) return invocation.text("rerank_model");
  return invocation.arguments.value("rerank", false) ? Json(NOPAL_DEFAULT_RERANKING_MODEL) : Json();
}

// The value of a completion's "rag", or null without --rag.
inline Json read_rag(const Invocation& invocation) {
  if (invocation.has("rag")) {
    if (invocation.configuration()["indexes"].contains(invocation.text("rag"))) {
      if (invocation.has("rag_model"))
        throw UsageError("an index of the configuration has its own model, so leave out --rag-model");
      return {{"index", invocation.text("rag")}, {"rerank", read_rerank(invocation)}};
    }
    return {{"path", invocation.text("rag")},
            {"encoding", invocation.text("encoding")},
            {"model", invocation.arguments.value("rag_model", NOPAL_DEFAULT_EMBEDDING_MODEL)},
            {"rerank", read_rerank(invocation)}};
  }
  if (invocation.has("rag_model")) throw UsageError("--rag-model needs --rag");
  if (!read_rerank(invocation).is_null()) throw UsageError("--rerank needs --rag");
  return {};
}

// Such as "report.pdf, page 3".
inline std::string cite(const Json& passage) {
  const std::string source = passage["source"], location = passage["location"];
  return location.empty() ? source : source + ", " + location;
}

}  // namespace nopal::cli
