// The graphs of one span, in one QNN context.
#pragma once

#include <deque>

#include "backends/npu/device.h"
#include "backends/qnn/connection.h"

namespace nopal::qnn {

class Context : public npu::Executable {
 public:
  Context(Connection& connection, std::span<const npu::Graph> graphs, const npu::Progress& progress);
  Context(Connection& connection, std::span<const npu::Graph> graphs, std::span<const std::byte> saved);
  ~Context() override { connection_.memory().forget(context_.get()); }

  void execute(const npu::Invocation& call) override;
  // The ids of every graph's inputs and outputs, and then, from a multiple of 64 bytes, the context binary.
  std::vector<std::byte> save() const override;

 private:
  struct Entry {
    api::Handle handle;
    std::vector<api::Tensor> tensors;  // inputs, then outputs
  };

  void add_entry(const npu::Graph& graph, api::Handle handle, const std::uint32_t* ids);

  Connection& connection_;
  const Driver& driver_;
  Owned context_;
  std::vector<Entry> entries_;
  std::deque<std::string> names_;
};

}  // namespace nopal::qnn
