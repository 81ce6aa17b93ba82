// A span, fused into stages. Threads meet only between stages.
#pragma once

#include <array>
#include <vector>

#include "backends/cpu/kernels.h"
#include "plugin-api/kit/bindings.h"

namespace nopal::cpu {

// Rows of a buffer. One that never leaves its stage has a single row for each thread, which stays in the cache.
struct Operand {
  template <class T = float>
  T* at(const npl_run& run, std::size_t row = 0, std::size_t thread = 0) const {
    return reinterpret_cast<T*>(binding.in<std::byte>(run) + row * row_stride + thread * thread_stride);
  }

  kit::Binding binding;
  std::size_t row_stride = 0;
  std::size_t thread_stride = 0;
};

struct Step {
  enum Kind : std::uint8_t {
    kOp,
    kRound,  // rounds a row to int8, once for all the matrices that take it
    kTurns,  // a position's cosines and sines, once for all the layers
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
    kRows,       // each row goes through all the steps
    kMatmuls,    // independent of each other, so that their panels make one job
    kAttention,  // one step
  };

  Kind kind;
  std::uint32_t rows;  // NPL_ROWS_*
  std::uint32_t first_step;
  std::uint32_t end_step;
};

struct Plan {
  Plan(const npl_span& span, std::size_t threads);

  std::vector<Step> steps;
  std::vector<Stage> stages;
  std::array<Operand, 2> row_lists;  // kit::Row, for tokens and for wanted rows
  Operand workspace;                 // for each thread
  Operand shared_workspace;
  std::size_t scratch_bytes = 0;
};

// What a stage is run with.
struct Context {
  const npl_host& host;
  const Kernels& kernels;
  const Plan& plan;
  const npl_run& run;
  std::span<const Step> steps;
  std::span<const kit::Row> rows;
};

}  // namespace nopal::cpu
