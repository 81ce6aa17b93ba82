#include "engine/search/rerank.h"

#include <cmath>

#include "engine/search/embed.h"
#include "models/embedding/reranker.h"

namespace nopal::engine {

RerankingResult rerank(Model& model, const std::string& query, std::span<const std::string> texts, Reporter& reporter) {
  const auto& placed = model.placed<embedding::Reranker>();
  const Stopwatch time;
  const Admission admission(model, embedding_bytes(placed), reporter);
  const embedding::Relevance relevance = placed.score(query, texts, reporter);
  RerankingResult result{{}, relevance.tokens, time.seconds()};
  for (const double logit : relevance.logits) result.scores.push_back(1 / (1 + std::exp(-logit)));
  for (const host::Backend* backend : relevance.backends) result.backends.emplace_back(backend->name());
  return result;
}

}  // namespace nopal::engine
