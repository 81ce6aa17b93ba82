// The kernels of one tier. They are pure functions: no allocation, no threads, any alignment.
#pragma once

#include <nopal/plugin.h>

#include <cstddef>
#include <cstdint>

namespace nopal::cpu {

// Attention is computed for each run of this many positions alone, and the parts are merged in order. So the result
// is the same whether threads share out the queries, as in prefill, or the positions, as in decode.
constexpr std::size_t kChunkPositions = 256;
constexpr std::size_t kMaxHeadWidth = 512;
constexpr std::size_t kMaxDeltaKeyWidth = 256;
// The most queries that one call of `attend` takes, and one of `attend_block`.
constexpr std::size_t kMaxQueries = 4;
constexpr std::size_t kMaxBlockQueries = 128;
// Of attention. Small enough to split into two signed bytes, and for 512 products with int8 to fit 32 bits.
constexpr float kMaxOperand = 32000;
// Rounded rows are padded with zeros to this, and their number is padded to kRoundedRowGroup.
constexpr std::size_t kQuantizedRowAlignment = 64;
constexpr std::size_t kQuantizedRowGroup = 16;
constexpr unsigned kMaxOffset = 63;
// The most panels that a matmul unpacks and multiplies together.
constexpr std::size_t kMaxPanelsAtOnce = 2;

// Follows the int8 values of a row.
struct QuantizedRowFooter {
  float scale;
  std::int32_t sum;
};

// The input of a grouped matrix has no rotation to spread its outliers, so each block has a scale of its own.
struct QuantizedBlock {
  // A grouped matrix's integers of up to 4 bits are multiplied with this added.
  static constexpr std::int32_t kBias = 8;

  std::int8_t values[NPL_BLOCK_COLUMNS];
  float scale;
  std::int32_t correction;  // -kBias times the sum of the values
};

// A codebook as level = base + stride * offsets[code], with offsets up to kMaxOffset. At 6 bits the offset is the
// code, and at 8 the level is.
struct Levels {
  std::uint8_t offsets[32];
  std::int32_t base;
  std::int32_t stride;
};

struct Product {
  const npl_weight* matrix;
  const Levels* levels;
  const float* bias;  // or null
  const void* x;      // rounded rows for a codebook, blocks for a grouped matrix, floats for half precision
  std::size_t x_stride;
  float* y;
  std::size_t tokens;
};

struct Rotation {
  const float* scales;
  const float* mix;
  std::size_t blocks;
  std::size_t order;  // at least 16
  bool transposed;
};

// A query's share of attention from one chunk. Its weighted sum of values lies beside it.
struct PartialSoftmax {
  float largest;
  float total;
};

struct Query {
  const float* values;
  std::uint32_t begin;  // the positions that it sees in the chunk: at least one
  std::uint32_t end;
  PartialSoftmax* softmax;
  float* sum;
  std::uint32_t position;
  const float* biases;  // or null: 2 * Chunk::reach + 1 of them, by distance from `position`
  float* scores;        // or null: gets the score of each position below Chunk::tapped that it sees
};

struct Chunk {
  const npl_state* state;
  const npl_state_memory* memory;
  std::size_t head;
  std::size_t first_position;
  float scale;
  bool cold;  // its keys are not in the CPU cache, and were not prefetched
  std::size_t reach;
  std::size_t tapped;
  float cap;  // of the scores, or 0
};

// Consecutive rows of one head, which all see the first `positions` of an int8 state.
struct QueryBlock {
  const npl_state* state;
  const npl_state_memory* memory;
  std::size_t head;  // of the state
  std::size_t positions;
  float scale;
  const float* queries;
  float* y;
  std::size_t stride;  // of both, in floats
  std::size_t count;
};

// Up to NPL_MAX_UNDO consecutive tokens of one head of the delta rule. A record is as in plugin.h.
struct DeltaChunk {
  std::size_t key_width;
  std::size_t value_width;
  std::size_t tokens;
  const float* queries;  // the first token's, as are the next two
  const float* keys;
  const float* values;
  std::size_t x_stride;
  const float* strengths;  // one for each token
  const float* source;     // the matrix, which lacks the update of the record `pending`
  const float* pending;
  float* target;   // may be the source
  bool is_last;    // the target gets the matrix before the first token, and otherwise that before the last one
  float* records;  // one for each token, of which the caller has written the share that is forgotten
  std::size_t record_stride;
  float* y;
  std::size_t y_stride;
};

struct Kernels {
  const char* name;

  void (*rms_norm)(const float* x, const float* gain, float epsilon, std::size_t width, float* y);
  void (*layer_norm)(const float* x, const float* gain, const float* bias, float epsilon, std::size_t width, float* y);
  // y = a * b + c, where c may be null, or y.
  void (*multiply_add)(const float* a, const float* b, const float* c, std::size_t width, float* y);
  // `workspace` holds one row.
  void (*rotate)(const Rotation& rotation, const float* x, float* workspace, float* y);
  // `rope_table` holds `pairs` cosines, and then as many sines.
  void (*rope)(const float* x, const float* rope_table, std::size_t pairs, std::size_t width, float* y);
  void (*add)(const float* a, const float* b, std::size_t width, float* y);
  void (*activation)(std::uint32_t function, const float* a, const float* b, std::size_t width, float* y);
  void (*quantize_row)(const float* x, std::size_t width, std::int8_t* y);
  void (*quantize_blocks)(const float* x, std::size_t width, QuantizedBlock* y);

  // Panels [first, last). `workspace` holds kMaxPanelsAtOnce unpacked panels, each padded like a rounded row.
  void (*multiply)(const Product& product, std::size_t first, std::size_t last, void* workspace);

  void (*store_kv)(const npl_state& state, const npl_state_memory& memory, std::size_t position, const float* keys,
                   const float* values);
  void (*attend)(const Chunk& chunk, const Query* queries, std::size_t count);
  // `workspace` holds a chunk's keys and values and a block's queries, in 16 bits, and is aligned to 64 bytes.
  void (*attend_block)(const QueryBlock& block, void* workspace);
  // Folds a later chunk's share into the running one.
  void (*merge)(PartialSoftmax& softmax, float* sum, const PartialSoftmax& later, const float* later_sum,
                std::size_t width);
  // Turns scores into probabilities, in place.
  void (*normalize)(const PartialSoftmax& softmax, float* scores, std::size_t count);
  void (*scale)(const float* x, float factor, std::size_t width, float* y);
  void (*clamp)(const float* x, float low, float high, std::size_t width, float* y);
  // y += factor * x
  void (*add_scaled)(const float* x, float factor, std::size_t width, float* y);

  void (*delta_chunk)(const DeltaChunk& chunk);
  // Applies one record to a head's matrix. The target may be the source.
  void (*delta_update)(const float* source, const float* record, std::size_t key_width, std::size_t value_width,
                       float* target);
};

}  // namespace nopal::cpu
