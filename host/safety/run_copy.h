// The arguments of an accelerator's run. They lie in memory that the backend owns, so a call that was abandoned cannot
// reach the caller's. That is also where the span's edge gets its type, and the device's memory.
#pragma once

#include <nopal/plugin.h>

#include <cstddef>
#include <vector>

namespace nopal::host {

class RunCopy {
 public:
  // The span must outlive this.
  RunCopy(const npl_span& span, std::size_t scratch_bytes);

  // Of the memory that `copy_in` needs.
  std::size_t memory_bytes() const { return memory_bytes_; }
  const npl_run& run() const { return run_; }

  // Each returns the bytes of activations that it wrote or read for the device. The pages of state are not copied.
  std::size_t copy_in(const npl_run& original, std::byte* memory);
  std::size_t copy_out(const npl_run& original) const;

 private:
  void copy_sequences(const npl_run& original);
  bool is_half(const npl_tensor& tensor) const { return tensor.type == NPL_F32 && span_.edge_type == NPL_F16; }
  std::size_t values_in(const npl_tensor& tensor) const;

  const npl_span& span_;
  std::vector<std::size_t> offsets_;  // of the inputs, the outputs and the scratch
  std::size_t memory_bytes_ = 0;
  std::vector<const npl_state*> states_;
  std::size_t state_ids_ = 0;

  npl_run run_{sizeof(npl_run)};
  std::vector<void*> buffers_;
  std::vector<double> op_seconds_;
  std::vector<npl_sequence> sequences_;
  std::vector<const npl_sequence*> sequence_pointers_;
  std::vector<npl_state_memory> memories_;  // for each sequence, by the state's id
  std::vector<const npl_state_memory*> memory_pointers_;
  std::vector<std::vector<void*>> page_tables_;
};

}  // namespace nopal::host
