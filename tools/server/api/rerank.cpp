// /v1/rerank, in the form that Cohere's and Jina's clients, llama.cpp and vLLM share.
#include <cmath>
#include <numeric>

#include "tools/server/api/warnings.h"
#include "tools/server/api/wire.h"

namespace nopal::server {
namespace {

constexpr std::size_t kMaxDocuments = 2048, kDocumentsPerCall = 32;

// Each call tokenizes the query again, and the model reads only the two ends of a long one. So its middle is dropped
// here, well outside what any model reads.
std::string read_query(const JsonFields& body) {
  constexpr std::size_t kBytesAtEachEnd = 64 << 10;
  std::string query = body.string("query");
  check_text_size(query.size());
  if (query.size() > 2 * kBytesAtEachEnd) query.erase(kBytesAtEachEnd, query.size() - 2 * kBytesAtEachEnd);
  return query;
}

std::vector<std::string> read_documents(const JsonFields& body) {
  const Json& documents = body.at("documents");
  if (!documents.is_array() || documents.size() > kMaxDocuments) {
    body.reject("documents", fmt::format("a list of up to {} texts", kMaxDocuments));
  }
  std::vector<std::string> texts;
  std::size_t bytes = 0;
  for (const Json& document : documents) {
    texts.push_back(document.is_string() ? document.get<std::string>()
                                         : fields_of(document, "a document").string("text"));
    check_text_size(bytes += texts.back().size());
  }
  return texts;
}

}  // namespace

void rerank(const RequestContext& context) {
  const JsonBody body(context.request);
  const std::string query = read_query(*body);
  const std::vector<std::string> texts = read_documents(*body);
  const std::size_t top = body->integer("top_n", 1, INT32_MAX, INT32_MAX);
  const bool returns_documents = body->boolean("return_documents", true);
  const ModelInfo info = context.service.registry.find(body->string("model", ""), "reranking");

  const Admission admission = context.admit(info);
  const Stopwatch time;
  Json warnings = Json::array();
  const RuntimeListener listener = collect_warnings(context, warnings);
  Json result = {{"tokens", 0}, {"backends", Json::array()}};
  std::vector<double> scores;
  // A few at a time, so that the work stops soon after a client has left.
  for (std::size_t first = 0; first < texts.size(); first += kDocumentsPerCall) {
    context.reply.stop_if_abandoned();
    const std::vector some(texts.begin() + first, texts.begin() + std::min(first + kDocumentsPerCall, texts.size()));
    const Json part = Json::parse(admission.loaded->model.rerank(dump_json({{"query", query}, {"texts", some}})));
    scores.insert(scores.end(), part["scores"].begin(), part["scores"].end());
    result = {{"tokens", result.value("tokens", 0) + part.value("tokens", 0)}, {"backends", part["backends"]}};
  }
  result["total_time_ms"] = std::round(time.seconds() * 1e3);
  result["warnings"] = warnings;
  mark_origin(context, result);

  std::vector<std::size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t i) { return scores[i]; });
  Json results = Json::array();
  for (const std::size_t i : std::span(order).first(std::min(top, order.size()))) {
    results.push_back({{"index", i}, {"relevance_score", scores[i]}});
    if (returns_documents) results.back()["document"] = {{"text", texts[i]}};
  }
  send_json(context.reply, {{"model", info.id},
                            {"results", std::move(results)},
                            {"usage", {{"prompt_tokens", result["tokens"]}, {"total_tokens", result["tokens"]}}},
                            {"nopal", result}});
}

}  // namespace nopal::server
