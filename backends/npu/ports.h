// What the inputs and outputs of a lowered graph stand for.
#pragma once

#include <nopal/plugin.h>

#include <cstddef>
#include <vector>

namespace nopal::npu {

// How to fill one input.
struct Feed {
  enum Kind {
    kRows,       // [rows, width]: an input of the span
    kEmbedding,  // [rows, width]: the table's rows for the ids in an input of the span
    kCosines,    // [rows, 1, head width], of each row's angles
    kSines,      // likewise, with the first half negated
    kSelection,  // [1, wanted, tokens]: a 1 for the token that each wanted row stands for
    kMask,       // [1, rows or 1, past + tokens]
    kKeys,       // [heads, past, width]; with `tokens` more, if another span has stored this step's
    kValues
  };

  Kind kind;
  const npl_op* op;       // the first that reads it
  std::uint32_t rows;     // NPL_ROWS_*
  std::size_t input = 0;  // of the span
  float scale = 1;
};

// An output of the graph, which holds its tensor's values times `scale`.
struct Result {
  std::size_t output;
  float scale;
};

struct Store {
  const npl_state* state;
  Result keys;
  Result values;
};

struct Ports {
  std::vector<Feed> feeds;      // one for each input of the graph
  std::vector<Result> results;  // one for each output of the span
  std::vector<Store> stores;
};

}  // namespace nopal::npu
