// The graphs of one span, compiled by the adapter.
#pragma once

#include "backends/neuropilot/translate.h"
#include "backends/npu/device.h"

namespace nopal::neuropilot {

class Network : public npu::Executable {
 public:
  Network(const Adapter& adapter, std::span<const npu::Graph> graphs, Packing packing);
  Network(const Adapter& adapter, std::span<const npu::Graph> graphs, std::span<const std::byte> saved);

  void execute(std::size_t graph, std::span<npu::Half* const> inputs, std::span<npu::Half* const> outputs) override;
  // For each graph a 64-bit size, and then that many bytes of the adapter's.
  std::vector<std::byte> save() const override;

 private:
  struct Entry {
    const npu::Graph& graph;
    Owned<api::Model> model;
    Owned<api::Compilation> compilation;
    Owned<api::Execution> execution;
  };

  void add_entry(const npu::Graph& graph, Owned<api::Model> model, Owned<api::Compilation> compilation);

  const Adapter& adapter_;
  // The adapter may point into these three until the entries are gone.
  Weights weights_{};
  std::vector<std::vector<std::byte>> restored_;
  std::vector<float> buffers_;  // the inputs and outputs of any one graph
  std::vector<Entry> entries_;
};

}  // namespace nopal::neuropilot
