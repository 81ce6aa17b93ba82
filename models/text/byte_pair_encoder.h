// Byte-pair encoding: starts a word as one token a byte, and joins the best-ranked pair until none is left to join.
#pragma once

#include <cstdint>
#include <queue>
#include <string_view>
#include <vector>

#include "models/text/tokenizer_image.h"

namespace nopal::text {

// Holds working memory, so each thread needs its own. A word of n bytes takes O(n log n).
class BytePairEncoder {
 public:
  explicit BytePairEncoder(const TokenizerImage& image) : image_(image) {}

  void encode(std::string_view word, std::vector<Token>& tokens);

 private:
  using Position = std::uint32_t;
  static constexpr Position kNone = UINT32_MAX;

  // A node of a linked list, so that joining two moves nothing.
  struct Symbol {
    Token token;
    Position previous;
    Position next;
    const format::Merge* merge = nullptr;  // with the next symbol
  };

  void spell(std::string_view word);
  void consider_pair_at(Position left);
  void join_pair_at(Position left);

  const TokenizerImage& image_;
  std::vector<Symbol> symbols_;
  // Rank in the high half, position in the low: of equal pairs the leftmost comes first.
  std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>> queue_;
};

}  // namespace nopal::text
