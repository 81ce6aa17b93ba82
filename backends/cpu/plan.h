// A span, fused into stages and passes. Threads synchronize only between passes.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/kernels.h"
#include "plugin-api/kit/bindings.h"

namespace nopal::cpu {

// The most rows in a block.
constexpr std::size_t kBlockRows = 96;

// Rows of a buffer. One that never leaves its row stage has a single row for each thread, and one that never leaves
// its pass a single block, so that they stay in the cache.
struct Operand {
  template <class T = float>
  T* at(const npl_run& run, std::size_t row = 0, std::size_t thread = 0) const {
    return reinterpret_cast<T*>(binding.in<std::byte>(run) + row * row_stride + thread * thread_stride);
  }
  float* in_block(const npl_run& run, std::size_t first_row, std::size_t row, std::size_t thread) const {
    return at(run, thread_stride == 0 ? first_row + row : row, thread);
  }

  kit::Binding binding;
  std::size_t row_stride = 0;
  std::size_t thread_stride = 0;  // 0 if it has all the rows
};

struct Step {
  enum Kind : std::uint8_t {
    kOp,
    kQuantize,        // quantizes a row to int8, once for all the matmuls that read it
    kQuantizeBlocks,  // likewise, for grouped matrices
    kRopeTable,       // a position's cosines and sines, once for all the layers
  };

  Kind kind;
  std::uint32_t op_index;  // of the op that it is, or first serves
  const npl_op* op;
  Operand a;
  Operand b;
  Operand y;
  Operand probabilities;
  Levels levels;
};

struct Stage {
  enum Kind : std::uint8_t {
    kRows,              // each row goes through all the steps
    kMatmuls,           // independent of each other, so that their panels make one job
    kAttention,         // one step
    kEncoderAttention,  // likewise
    kDeltaRule,         // likewise
    kExperts,           // matmuls of one shape, by the same experts of the same input
  };

  Kind kind;
  std::uint32_t rows;  // NPL_ROWS_*
  std::uint32_t first_step;
  std::uint32_t end_step;
};

// One stage that the threads share out; or several, which a thread takes a block of rows through by itself.
struct Pass {
  bool in_blocks;
  std::size_t first_stage;
  std::size_t end_stage;
};

struct Plan {
  Plan(const npl_span& span, const npl_limits& limits, std::size_t threads, bool with_blocks);

  std::vector<Step> steps;
  std::vector<Stage> stages;
  std::vector<Pass> passes;
  std::array<Operand, 2> row_lists;  // kit::Row, for tokens and for wanted rows
  Operand workspace;                 // for each thread
  Operand shared_workspace;
  std::size_t scratch_bytes = 0;
};

// What a stage is run with.
struct Context {
  // Where `rows[row]` lies in the operand.
  float* at(const Operand& operand, std::size_t row, std::size_t thread) const {
    return operand.in_block(run, first_row, row, thread);
  }

  const npl_host& host;
  const Kernels& kernels;
  const Plan& plan;
  const npl_run& run;
  std::span<const Step> steps;
  std::span<const kit::Row> rows;
  std::size_t first_row = 0;  // of a block
};

}  // namespace nopal::cpu
