// The graphs of one span, compiled and loaded by Core ML.
#pragma once

#include "backends/coreml/folder.h"
#include "backends/coreml/runtime.h"
#include "backends/npu/device.h"

namespace nopal::coreml {

class Model : public npu::Executable {
 public:
  Model(const Runtime& runtime, std::span<const npu::Graph> graphs, const std::filesystem::path& root);
  Model(const Runtime& runtime, std::span<const npu::Graph> graphs, const std::filesystem::path& root,
        std::span<const std::byte> saved);

  void execute(std::size_t graph, std::span<npu::Half* const> inputs, std::span<npu::Half* const> outputs) override;
  // The name of its folder.
  std::vector<std::byte> save() const override;

 private:
  // An input or an output.
  struct Port {
    npu::Shape lengths;
    Retained name;
    Retained shape;
    Retained strides;
  };

  struct Function {
    Retained model;
    std::vector<Port> inputs;
    std::vector<Port> outputs;
  };

  Object url(const std::filesystem::path& path) const;
  void load(std::span<const npu::Graph> graphs);
  Retained numbers(const std::vector<long long>& values) const;
  std::vector<Port> describe(const npu::Graph& graph, const std::vector<npu::Id>& ids) const;
  // Returns a dictionary of tensors over the buffers, and leaves the tensors in `tensors_`.
  Object wrap(const std::vector<Port>& ports, std::span<npu::Half* const> buffers);
  void copy_out(Object tensor, const Port& port, npu::Half* buffer) const;

  const Runtime& runtime_;
  Folder folder_;
  std::vector<Function> functions_;  // by graph
  std::vector<Object> names_, tensors_;
};

}  // namespace nopal::coreml
