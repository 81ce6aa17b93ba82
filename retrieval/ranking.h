// The two signals of a search, and their sum.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "retrieval/store.h"

namespace nopal::retrieval {

struct Scored {
  Id chunk;
  float score;
};

// In the order of the chunks' ids. A chunk that is left out scores 0.
using Scores = std::vector<Scored>;

// The cosine with every chunk.
Scores score_vectors(Store& store, std::span<const float> query);
// BM25, as a share of the best chunk's. Any text is a query: none of it is FTS5's syntax.
Scores score_words(Store& store, std::string_view query);
Scores fuse(Scores vectors, const Scores& words);

// The best first.
std::vector<Scored> best(Scores scores, std::size_t count);

}  // namespace nopal::retrieval
