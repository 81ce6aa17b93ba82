// Writes one function in MIL, the language of Core ML's programs.
#pragma once

#include <vector>

#include "backends/coreml/message.h"
#include "backends/npu/constant.h"

namespace nopal::coreml::mil {

// A constant with its type.
struct Value {
  api::Type type;
  npu::Shape shape;
  Message message;
};

Value integer(std::uint32_t number);
Value integers(const std::vector<std::uint32_t>& numbers);
Value truth(bool is_true);
Value half(float number);
Value text(std::string_view text);
Value blob(api::Type type, const npu::Shape& shape, std::uint64_t offset);

using Variable = std::string;

// Variables, or one value.
struct Argument {
  Argument(const char* parameter, Variable variable) : parameter(parameter), variables{std::move(variable)} {}
  Argument(const char* parameter, const Variable& a, const Variable& b) : parameter(parameter), variables{a, b} {}
  Argument(const char* parameter, Value value) : parameter(parameter), value(std::move(value)) {}

  const char* parameter;
  std::vector<Variable> variables;
  Value value{};
};

// Its inputs, and the results of its operations, are in half precision.
class Function {
 public:
  void input(const Variable& name, const npu::Shape& shape, bool is_state);
  void output(const Variable& name);
  Variable constant(const Value& value);
  // A device wants every parameter, even one that has a default. Without a name, the result is given one.
  Variable apply(std::string_view operation, const std::vector<Argument>& arguments, const npu::Shape& shape,
                 Variable name = {});

  Message finish() const;

 private:
  Variable new_name() { return "t" + std::to_string(names_++); }
  void append(Message operation, const Variable& name, api::Type type, const npu::Shape& shape);

  Message inputs_;
  Message block_;
  unsigned names_ = 0;
};

}  // namespace nopal::coreml::mil
