// The graphs of one span, compiled by the adapter.
#pragma once

#include "backends/neuropilot/memory.h"
#include "backends/neuropilot/translate.h"
#include "backends/npu/device.h"

namespace nopal::neuropilot {

// What the networks of one device share.
struct Connection {
  Adapter adapter;
  bool saves_energy;
  SharedMemory memory{adapter};
};

class Network : public npu::Executable {
 public:
  Network(Connection& connection, std::span<const npu::Graph> graphs, Packing packing, const npu::Progress& progress);
  Network(Connection& connection, std::span<const npu::Graph> graphs, std::span<const std::byte> saved);

  void execute(const npu::Invocation& call) override;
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

  Connection& connection_;
  const Adapter& adapter_ = connection_.adapter;
  // The adapter may point into these two until the entries are gone.
  Weights weights_{};
  std::vector<std::vector<std::byte>> restored_;
  std::vector<Entry> entries_;
};

}  // namespace nopal::neuropilot
