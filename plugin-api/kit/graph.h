// Builds and owns the ABI's graph structs. Plugins trust a graph, so every shape is checked here.
#pragma once

#include <array>
#include <deque>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>

#include "plugin-api/kit/ops.h"

namespace nopal::kit {

struct ShapeError : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

// Weights are copied by description: their data and names must outlive the graph.
class Graph {
 public:
  Graph() = default;
  Graph(Graph&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque may allocate
  Graph& operator=(Graph&&) = default;
  virtual ~Graph() = default;

  // Tags the ops that follow.
  void begin_layer(std::string name);

  Tensor input(std::string name, std::uint32_t type, std::uint32_t width);
  const npl_state* state(std::uint32_t kind, std::uint32_t type, std::uint32_t heads, std::uint32_t width,
                         std::uint32_t window = 0);

  Tensor embed(Tensor ids, const npl_weight& table);
  Tensor matmul(Tensor x, const npl_weight& matrix, const npl_weight* bias = nullptr);
  Tensor rms_norm(Tensor x, const npl_weight& gain, float epsilon);
  Tensor layer_norm(Tensor x, const npl_weight& gain, const npl_weight& bias, float epsilon);
  Tensor affine(Tensor x, const npl_weight& gain, const npl_weight* bias = nullptr);
  Tensor rotate(Tensor x, const npl_weight& scales, const npl_weight& mix, bool transposed = false);
  Tensor rope(Tensor x, const npl_weight& frequencies);
  void store_kv(Tensor keys, Tensor values, const npl_state* state);
  Tensor attention(Tensor queries, const npl_state* state, float scale, bool causal = true);
  // Gives the last op, an attention, its second output.
  Tensor tap_probabilities(std::vector<std::uint32_t> heads, std::uint32_t positions);
  Tensor relative_attention(Tensor queries, Tensor biases, const npl_state* state, float scale, bool causal,
                            const npl_weight* cap = nullptr);
  Tensor add(Tensor a, Tensor b);
  Tensor activation(std::uint32_t function, Tensor a, Tensor b = nullptr);
  Tensor pick(Tensor x);
  // With a history, the host can undo its last tokens.
  Tensor causal_conv(Tensor x, const npl_weight& taps, bool has_history = false);
  Tensor centered_conv(Tensor x, const npl_weight& taps);
  Tensor slice(Tensor x, std::uint32_t first, std::uint32_t width);
  Tensor concat(Tensor a, Tensor b);
  Tensor delta_rule(Tensor x, Tensor gates, const npl_weight& rates, const npl_weight& biases, npl_delta_rule shape);
  Tensor repeat(Tensor x, std::uint32_t times);
  Tensor position_scale(Tensor x, const npl_weight& factors, std::uint32_t period);
  Tensor route(Tensor logits, const npl_weight* bias, npl_route options);
  Tensor expert_matmul(Tensor x, Tensor routes, const npl_weight& matrices, std::uint32_t slots);
  Tensor expert_sum(Tensor x, Tensor routes, std::uint32_t slots);
  Tensor clamp(Tensor x, const npl_weight& range);
  Tensor rope_table(Tensor x, Tensor table);

  std::span<const Op> ops() const { return ops_; }
  const std::deque<npl_state>& states() const { return states_; }
  // For negotiating with the backends, before anything is compiled.
  void set_state_type(std::uint32_t id, std::uint32_t type) { states_.at(id).type = type; }
  // A matrix without an `input_max` takes it from its input's range, if that is set first.
  void set_range(Tensor tensor, float low, float high);
  void set_typical(Tensor tensor, float typical) { tensors_.at(tensor->id).typical = typical; }

 protected:
  // Called for each input, and for each output as soon as its op is among `ops()`.
  virtual void on_tensor(Tensor /*tensor*/) {}

 private:
  struct Node {
    npl_op op{};
    std::array<Tensor, 2> inputs{};
    std::array<Tensor, 2> outputs{};
    std::array<const npl_weight*, 2> weights{};
    std::variant<npl_norm, npl_rotate, npl_slice, npl_attention, npl_activation, npl_delta_rule, npl_position_scale,
                 npl_route>
        parameters;
  };

  const char* keep(std::string text);
  Tensor tensor(std::string name, std::uint32_t type, std::uint32_t rows, std::uint32_t width);
  // Null inputs and weights are left out. A width of 0 means no output.
  Tensor append(std::uint32_t kind, std::uint32_t width, std::initializer_list<Tensor> inputs,
                std::initializer_list<const npl_weight*> weights = {}, const npl_state* state = nullptr);
  template <class Parameters>
  Tensor with(Parameters parameters, Tensor output);
  void require(bool condition, const char* subject, const char* rule) const;
  void require_queries(Tensor queries, const npl_state& state) const;
  void require_vector(const npl_weight& weight, std::size_t length) const;

  // Deques, because the structs point at each other.
  std::deque<Node> nodes_;
  std::deque<npl_tensor> tensors_;
  std::deque<npl_weight> weights_;
  std::deque<npl_state> states_;
  std::deque<std::string> names_;
  std::deque<std::vector<std::uint32_t>> head_lists_;
  std::vector<Op> ops_;
  const char* layer_ = "0";
  std::size_t layer_start_ = 0;
};

}  // namespace nopal::kit
