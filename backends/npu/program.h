// A span on an NPU: a graph for each bucket, compiled or taken from the cache.
#pragma once

#include <optional>

#include "backends/npu/backend.h"
#include "backends/npu/builder.h"
#include "backends/npu/kv_copies.h"
#include "backends/npu/staging.h"

namespace nopal::npu {

class Program {
 public:
  Program(Backend& backend, const npl_span& span);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program();

  std::size_t scratch_bytes() const { return scratch_bytes_; }
  void run(const npl_run& run);
  void truncate(std::uint64_t sequence, std::uint32_t position) { copies_->truncate(sequence, position); }

 private:
  // If the device restarts during `work`, connects to it again and repeats the work once.
  template <class Work>
  void surviving_restart(Work work);
  void load_or_compile(const Progress& progress);
  void run_piece(const npl_run& run, const Piece& piece, std::size_t copy);

  Backend& backend_;
  const npl_span& span_;
  std::vector<Bucket> buckets_;
  Constants constants_;
  std::vector<Graph> graphs_;  // by bucket, as are the ports
  std::vector<Ports> ports_;
  std::optional<KvCopies> copies_;
  std::unique_ptr<Executable> executable_;  // null from a restart until the next run
  std::size_t row_bytes_;
  std::size_t scratch_bytes_ = 0;
  std::vector<std::byte*> buffers_;  // of the current run: inputs, then outputs
};

}  // namespace nopal::npu
