// How each kind of stage is shared out among the threads.
#pragma once

#include <chrono>

#include "backends/cpu/plan.h"

namespace nopal::cpu {

void run_rows(const Context& context);
void run_matmuls(const Context& context);
void run_attention(const Context& context);
void run_encoder_attention(const Context& context);
void run_delta_rule(const Context& context);
void run_experts(const Context& context);

bool has_row_kernel(const npl_op& op);
// Whether every query of a sequence sees the same positions, with nothing else asked.
bool is_encoder_attention(const npl_op& op);

std::size_t encoder_attention_workspace_bytes(const npl_op& op);
std::size_t matmul_workspace_bytes(const npl_op& op);
// Of one token, in the form that the kernels multiply this matrix by.
std::size_t matmul_input_bytes(const npl_weight& matrix);
std::size_t delta_workspace_bytes(const npl_op& op);
std::size_t expert_workspace_bytes(const npl_op& op, const npl_limits& limits);
std::size_t expert_shared_bytes(const npl_op& op, const npl_limits& limits);
std::size_t attention_workspace_bytes(const npl_op& op, const npl_limits& limits);

// Reads the clock only if the run is being profiled.
class OpTimer {
 public:
  explicit OpTimer(double* op_seconds) : op_seconds_(op_seconds) { lap(); }

  // Seconds since the last lap.
  double lap() {
    if (op_seconds_ == nullptr) return 0;
    const auto start = last_;
    last_ = std::chrono::steady_clock::now();
    return std::chrono::duration<double>(last_ - start).count();
  }
  void charge(const Step& step, double seconds) const {
    if (op_seconds_ != nullptr) op_seconds_[step.op_index] += seconds;
  }

 private:
  double* op_seconds_;
  std::chrono::steady_clock::time_point last_;
};

}  // namespace nopal::cpu
