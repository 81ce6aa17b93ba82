// All that an index knows of its embedding model.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nopal::retrieval {

class Embedder {
 public:
  virtual ~Embedder() = default;

  // Changes whenever the vectors would.
  virtual std::string identity() const = 0;
  virtual std::size_t width() const = 0;
  // How much of a passage the model reads.
  virtual std::size_t most_tokens() const = 0;
  virtual std::size_t count_tokens(std::string_view text) const = 0;

  // `width` values for each, of any length.
  virtual std::vector<float> embed_passages(std::span<const std::string> passages) = 0;
  virtual std::vector<float> embed_query(const std::string& query) = 0;
};

}  // namespace nopal::retrieval
