// The graphs of one span, compiled and loaded by Core ML.
#pragma once

#include <array>
#include <map>

#include "backends/coreml/folder.h"
#include "backends/coreml/runtime.h"
#include "backends/npu/device.h"

namespace nopal::coreml {

class Model : public npu::Executable {
 public:
  Model(const Runtime& runtime, std::span<const npu::Graph> graphs, const std::filesystem::path& root,
        const npu::Progress& progress);
  Model(const Runtime& runtime, std::span<const npu::Graph> graphs, const std::filesystem::path& root,
        std::span<const std::byte> saved, const npu::Progress& progress);

  // As compute_plan.h has it, for the first function that has any.
  std::string ops_off_the_engine(const npu::Progress& progress) const;

  void execute(const npu::Invocation& call) override;
  void edit_past(const npu::Invocation& call, std::size_t input,
                 const std::function<void(const npu::PastView&)>& edit) override;
  // The name of its folder.
  std::vector<std::byte> save() const override;

 private:
  // An input, an output or a state.
  struct Port {
    bool is_state;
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

  // One sequence's keys and values, for the function that ran it last.
  struct State {
    std::size_t graph;
    Retained object;
  };

  // A tensor's memory. Its axes are counted as if it had three.
  struct Contents {
    npu::Half* data;
    std::array<std::size_t, 3> lengths{1, 1, 1};
    std::array<std::size_t, 3> strides{};
  };

  Object url(const std::filesystem::path& path) const;
  Object configure(std::size_t graph) const;
  void load(std::span<const npu::Graph> graphs, const npu::Progress& progress);
  Object state_for(const npu::Invocation& call);
  Contents open(Object tensor, const Port& port) const;
  Retained numbers(const std::vector<long long>& values) const;
  std::vector<Port> describe(const npu::Graph& graph, const std::vector<npu::Id>& ids) const;
  // Returns a dictionary of tensors over the buffers, and leaves the tensors in `tensors_`.
  Object wrap(const std::vector<Port>& ports, std::span<std::byte* const> buffers);
  void copy_out(Object tensor, const Port& port, std::byte* buffer) const;

  const Runtime& runtime_;
  Folder folder_;
  std::vector<Function> functions_;      // by graph
  std::map<std::size_t, State> states_;  // by copy
  std::vector<Object> names_, tensors_;
};

}  // namespace nopal::coreml
