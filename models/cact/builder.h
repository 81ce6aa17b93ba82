// Builds a graph from named tensors, so that a model family need not know how each one is stored.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "models/cact/tensor.h"
#include "plugin-api/kit/graph.h"

namespace nopal::cact {

// Null if there is no tensor of that name. What it returns must outlive the graph.
using TensorLookup = std::function<const Tensor*(const std::string& name)>;

// A module that was trained as integers may have these tensors beside its weight. docs/format.md describes them.
constexpr const char* kGroupScales = ".group_scales";
constexpr const char* kActivationLimits = ".activation_limits";
// A module of Gemma 4's encoders may have these, beside its matrix "linear".
constexpr const char* kInputRange = ".input_range";
constexpr const char* kOutputRange = ".output_range";

// Reports a shape error in a graph that was built from a file as damage to that file.
[[noreturn]] void fail_misfit(const kit::ShapeError& error);

class Builder : public kit::Graph {
 public:
  // Names are relative to `component`, such as "language".
  Builder(TensorLookup lookup, const std::string& component);

  // Each takes a module's name, and uses its ".weight" and, if asked, its ".bias".
  kit::Tensor embedding(kit::Tensor ids, const std::string& module, std::uint32_t rows, std::uint32_t width);
  kit::Tensor linear(kit::Tensor x, const std::string& module, std::uint32_t width, bool bias = false);
  kit::Tensor clipped_linear(kit::Tensor x, const std::string& module, std::uint32_t width);
  // The weight holds a matrix of `width` rows for each expert. The input is shared, or has `columns` for each slot.
  kit::Tensor expert_linear(kit::Tensor x, kit::Tensor routes, const std::string& module, std::uint32_t slots,
                            std::uint32_t width, std::uint32_t columns);
  kit::Tensor norm(kit::Tensor x, const std::string& module, float epsilon);
  kit::Tensor layer_norm(kit::Tensor x, const std::string& module, float epsilon);

  bool has(const std::string& name) const { return lookup_(prefix_ + name) != nullptr; }
  // A stored vector, or a convolution's taps, by its whole name.
  const npl_weight& floats(const std::string& name, std::uint32_t rows, std::uint32_t columns) const;
  // A vector that is computed, not stored.
  const npl_weight& constant(std::string name, std::span<const float> values);

 private:
  void on_tensor(kit::Tensor tensor) override;
  const Tensor& require(const std::string& name, std::uint32_t rows, std::uint32_t columns) const;
  std::array<float, 2> limits_of(const std::string& module) const;
  kit::Tensor rotate_for(const Tensor& matrix, kit::Tensor x);
  kit::Tensor limit(kit::Tensor x, float bound);
  kit::Tensor repeat_columns(kit::Tensor x, std::uint32_t width);

  TensorLookup lookup_;
  std::string prefix_;
  std::span<const std::byte> ranges_;
  std::deque<OwnedTensor> constants_;
  // Matrices that share an input and a rotation follow each other, and share one rotate op.
  struct {
    kit::Tensor input = nullptr;
    const Tensor* scales = nullptr;
    const Tensor* mix = nullptr;
    kit::Tensor output = nullptr;
  } last_rotation_;
  struct {
    kit::Tensor input = nullptr;
    float limit = 0;
    kit::Tensor output = nullptr;
  } last_clamp_;
  std::map<std::pair<std::uint32_t, float>, const npl_weight*> filled_;  // by length and value
};

}  // namespace nopal::cact
