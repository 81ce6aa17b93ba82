// The chunks' vectors. A query reads them all, and SQLite takes longer over a row than a cosine does, so a row holds
// those of many consecutive ids.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "retrieval/sqlite.h"

namespace nopal::retrieval {

using Id = std::int64_t;

class VectorTable {
 public:
  using Visitor = std::function<void(Id chunk, std::string_view packed)>;

  explicit VectorTable(Database& database) : database_(database) {}

  // In the order of the ids.
  void visit(const Visitor& visitor);
  // Empty if the chunk has none.
  std::string find(Id chunk);
  // Ids must rise, and all vectors be of one size.
  void append(Id chunk, std::string_view packed);
  void erase(Id chunk);

 private:
  void visit_block_of(Id chunk, const Visitor& visitor);
  void write_block_of(Id chunk, std::size_t size, std::string_view entries);

  Database& database_;
};

}  // namespace nopal::retrieval
