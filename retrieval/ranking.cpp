#include "retrieval/ranking.h"

#include <cmath>
#include <set>

#include "retrieval/terms.h"
#include "retrieval/text.h"
#include "retrieval/vectors.h"

namespace nopal::retrieval {
namespace {

// Scores are added rather than ranks, so that a signal that is sure of one chunk outweighs one that likes many.
constexpr float kWordsShare = 0.5;

// BM25 takes over a microsecond a chunk, so it is given this many at most, or this share of a large index.
constexpr std::int64_t kCandidates = 5000, kChunksPerCandidate = 16;
constexpr std::size_t kMaxTermsCounted = 256, kMaxTermsScored = 48;

// Without its stop words, unless it has no others.
std::string terms_of_query(std::string_view query) {
  const std::string all = terms_of(query), kept = without_stop_words(all);
  return kept.empty() ? all : kept;
}

std::int64_t count_chunks_with(Database& database, const std::string& phrase, std::int64_t limit) {
  return database.number("SELECT count(*) FROM (SELECT 1 FROM words WHERE words MATCH ? LIMIT ?)", phrase, limit);
}

bool is_worse(const Scored& a, const Scored& b) { return a.score != b.score ? a.score < b.score : a.chunk > b.chunk; }

struct Term {
  std::int64_t chunks;
  std::string phrase;

  auto operator<=>(const Term&) const = default;
};

// The rarest first. Those in more than `most` chunks say little, and are left out.
std::vector<Term> selective_terms(Database& database, std::string_view query, std::int64_t most) {
  const std::string all = terms_of_query(query);
  std::set<std::string_view> seen;
  std::vector<Term> terms;
  for (std::string_view rest = all; !rest.empty() && seen.size() < kMaxTermsCounted;) {
    const std::string_view term = take_until(rest, " ");
    if (!seen.insert(term).second) continue;
    std::string phrase = '"' + std::string(term) + '"';
    const std::int64_t chunks = count_chunks_with(database, phrase, most + 1);
    if (chunks > 0 && chunks <= most) terms.push_back({chunks, std::move(phrase)});
  }
  std::ranges::sort(terms);
  if (terms.size() > kMaxTermsScored) terms.resize(kMaxTermsScored);
  return terms;
}

}  // namespace

Scores score_vectors(Store& store, std::span<const float> query) {
  const QueryVector direction(query);
  Scores scores;
  scores.reserve(store.count_chunks());
  store.vectors().visit(
      [&](Id chunk, std::string_view packed) { scores.push_back({chunk, direction.cosine(packed)}); });
  return scores;
}

// The rarest terms choose the candidates, and all the selective terms score them.
Scores score_words(Store& store, std::string_view query) {
  const std::int64_t chunks = store.count_chunks();
  const std::int64_t most = std::max(kCandidates, chunks / kChunksPerCandidate);
  std::string scoring, choosing;
  std::int64_t candidates = 0;
  for (const Term& term : selective_terms(store.database(), query, most)) {
    scoring += (scoring.empty() ? "" : " OR ") + term.phrase;
    candidates += term.chunks;
    if (std::min(candidates, chunks) <= most) choosing = scoring;
  }
  if (scoring.empty()) return {};

  Scores scores;
  Rows rows = store.database().select(R"(
    SELECT rowid, -bm25(words) FROM words
    WHERE words MATCH ? AND +rowid IN (SELECT rowid FROM words WHERE words MATCH ?) ORDER BY rowid)",
                                      scoring, choosing);
  while (rows.next()) scores.push_back({rows.integer(0), static_cast<float>(rows.real(1))});
  return scores;
}

void keep_only(std::span<const Id> chunks, Scores& scores) {
  std::erase_if(scores, [&](const Scored& scored) { return !std::ranges::binary_search(chunks, scored.chunk); });
}

void normalize(Scores& scores) {
  float highest = 0;
  for (const Scored& scored : scores) highest = std::max(highest, scored.score);
  for (Scored& scored : scores) scored.score = highest > 0 ? scored.score / highest : 0;
}

Scores fuse(Scores vectors, const Scores& words) {
  auto word = words.begin();
  for (auto& [chunk, score] : vectors) {
    while (word != words.end() && word->chunk < chunk) ++word;
    const bool has_words = word != words.end() && word->chunk == chunk;
    score = (1 - kWordsShare) * score + kWordsShare * (has_words ? (word++)->score : 0);
  }
  // These have no vectors yet.
  for (; word != words.end(); ++word) vectors.push_back({word->chunk, kWordsShare * word->score});
  return vectors;
}

BestFirst::BestFirst(Scores scores) : heap_(std::move(scores)) { std::ranges::make_heap(heap_, is_worse); }

std::optional<Scored> BestFirst::next() {
  if (heap_.empty()) return {};
  std::ranges::pop_heap(heap_, is_worse);
  const Scored best = heap_.back();
  heap_.pop_back();
  return best;
}

QueryTerms::QueryTerms(Store& store, std::string_view query) : database_(store.database()) {
  const auto weight = [all = static_cast<float>(store.count_chunks())](std::int64_t chunks) {
    return std::log1p(all / static_cast<float>(chunks + 1));
  };
  // One word in common, such as "thanks", is no proof, so the query counts as half a rare word longer.
  total_ = weight(0) / 2;
  const std::string terms = without_stop_words(terms_of(query));
  for (std::string_view rest = terms; !rest.empty() && weights_.size() < kMaxTermsScored;) {
    const auto [entry, is_new] = weights_.try_emplace('"' + std::string(take_until(rest, " ")) + '"');
    if (is_new) total_ += entry->second = weight(count_chunks_with(database_, entry->first, kCandidates));
  }
}

float QueryTerms::coverage(Id chunk) const {
  float found = 0;
  for (const auto& [phrase, weight] : weights_) {
    if (database_.number("SELECT 1 FROM words WHERE words MATCH ? AND rowid = ?", phrase, chunk) != 0) found += weight;
  }
  return found / total_;
}

}  // namespace nopal::retrieval
