// A model compiled for running: on the plugin where it accepts, and on the reference elsewhere.
#pragma once

#include "plugin-api/conformance/backend.h"
#include "plugin-api/conformance/model.h"

namespace nopal::conformance {

class Pipeline {
 public:
  struct Stage {
    std::vector<kit::Tensor> inputs;
    std::vector<kit::Tensor> outputs;
    std::size_t op_count;
    bool on_plugin;
    const npl_span* span;
    Program program;
  };

  // With `taps_all`, every tensor is an output of its stage, so that a trace has its range.
  Pipeline(const Model& model, const npl_limits& limits, Backend& plugin, Backend& reference, bool taps_all = false);

  const Model& model() const { return model_; }
  Backend& plugin() const { return plugin_; }
  const npl_limits& limits() const { return limits_; }
  std::size_t struct_growth() const { return struct_growth_; }
  const std::vector<Stage>& stages() const { return stages_; }

  // Of that kind; or, for 0, of any.
  bool plugin_runs_op(std::uint32_t kind = 0) const;
  // About the last op that the plugin declined; empty if it declined none.
  const std::string& decline_reason() const { return decline_reason_; }

 private:
  bool offer(kit::Op op, Backend& plugin);
  void add_stage(std::size_t begin, std::size_t end, Backend& backend);

  const Model& model_;
  Backend& plugin_;
  bool taps_all_;
  npl_limits limits_;
  std::size_t struct_growth_;
  Structs structs_;
  std::vector<bool> accepted_;
  std::string decline_reason_;
  std::vector<Stage> stages_;
};

}  // namespace nopal::conformance
