// A span on an NPU: a graph for each bucket, compiled or taken from the cache.
#pragma once

#include "backends/npu/buckets.h"
#include "backends/npu/builder.h"
#include "backends/npu/device.h"
#include "backends/npu/ports.h"

namespace nopal::npu {

class Program {
 public:
  Program(const npl_host& host, Device& device, const Traits& traits, const npl_span& span);

  std::size_t scratch_bytes() const { return scratch_bytes_; }
  void run(const npl_run& run);

 private:
  void load_or_compile(const npl_host& host, Device& device);
  // Gives the graph's inputs and outputs their places, from `scratch` on.
  void place_buffers(const Graph& graph, std::byte* scratch);

  const npl_span& span_;
  std::vector<Bucket> buckets_;
  Constants constants_;
  std::vector<Graph> graphs_;  // by bucket, as are the ports
  std::vector<Ports> ports_;
  std::unique_ptr<Executable> executable_;
  std::size_t row_bytes_;
  std::size_t scratch_bytes_ = 0;
  std::vector<Half*> buffers_;  // of the current run: inputs, then outputs
};

}  // namespace nopal::npu
