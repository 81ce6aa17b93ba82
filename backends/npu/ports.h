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
    kPast,       // [heads, past, width]: earlier keys or values, with position p in row p % past
    kStored,     // [heads, tokens, width]: this step's, if another span has stored them
    kPresent,    // [tokens, 1]: 1 for a token, and 0 for padding
    kEarlier,    // [rows, width]: what a convolution reads before the step, from its state or else zeros
    kDistances   // [1, biases, past + rows]: for column j, a 1 at the bias of position j - rows from the first row
  };

  Kind kind;
  const npl_op* op;       // the first that reads it
  std::uint32_t rows;     // NPL_ROWS_*
  std::size_t input = 0;  // of the span
  float scale = 1;
  bool is_values = false;  // and not keys
  std::size_t past = 0;    // counts the feeds of kPast, alike in all the graphs of a span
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

// The input of a causal convolution, whose last rows become its state.
struct History {
  const npl_op* op;
  Result rows;
};

struct Ports {
  std::vector<Feed> feeds;      // one for each input of the graph
  std::vector<Result> results;  // one for each output of the span
  std::vector<Store> stores;
  std::vector<History> histories;
};

}  // namespace nopal::npu
