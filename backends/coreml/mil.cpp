#include "backends/coreml/mil.h"

namespace nopal::coreml::mil {
namespace {

namespace field = api::field;

Message tensor_type(api::Type type, const npu::Shape& shape) {
  using namespace field::type;
  Message tensor(kElement, type.in_program);
  tensor.add(kRank, shape.size());
  for (const std::uint32_t length : shape) tensor.add(kAxes, Message(kAsFixed, Message(kLength, length)));
  return {kAsTensor, tensor};
}

Message declaration(const Variable& name, const Message& type) {
  return Message(field::variable::kName, name).add(field::variable::kType, type);
}

Value make_value(api::Type type, const npu::Shape& shape, unsigned form, const Message& content) {
  return {type, shape, Message(field::value::kType, tensor_type(type, shape)).add(form, content)};
}

Value immediate(api::Type type, const npu::Shape& shape, unsigned form, const Message& elements) {
  return make_value(type, shape, field::value::kAsImmediate, {field::value::kAsTensor, Message(form, elements)});
}

Message packed(const std::vector<std::uint32_t>& numbers) {
  return Message().add_packed(field::tensor::kElements, numbers);
}

}  // namespace

Value integer(std::uint32_t number) { return immediate(api::kInt32, {}, field::tensor::kAsInts, packed({number})); }

Value integers(const std::vector<std::uint32_t>& numbers) {
  return immediate(api::kInt32, {static_cast<std::uint32_t>(numbers.size())}, field::tensor::kAsInts, packed(numbers));
}

Value truth(bool is_true) { return immediate(api::kBool, {}, field::tensor::kAsBools, packed({is_true})); }

Value half(float number) {
  const npu::Half bits = kit::to_half(number);
  const std::string_view bytes(reinterpret_cast<const char*>(&bits), sizeof bits);
  return immediate(api::kHalf, {}, field::tensor::kAsBytes, {field::tensor::kElements, bytes});
}

Value text(std::string_view text) {
  return immediate(api::kText, {}, field::tensor::kAsTexts, {field::tensor::kElements, text});
}

Value blob(api::Type type, const npu::Shape& shape, std::uint64_t offset) {
  return make_value(type, shape, field::value::kAsBlob,
                    Message(field::blob::kFile, api::kWeightFile).add(field::blob::kOffset, offset));
}

void Function::input(const Variable& name, const npu::Shape& shape, bool is_state) {
  Message type = tensor_type(api::kHalf, shape);
  if (is_state) type = Message(field::type::kAsState, Message(field::state::kContents, type));
  inputs_.add(field::function::kInputs, declaration(name, type));
}

void Function::output(const Variable& name) { block_.add(field::block::kOutputs, name); }

Variable Function::constant(const Value& value) {
  Variable name = new_name();
  append(Message(field::operation::kType, "const").add_entry(field::operation::kAttributes, "val", value.message), name,
         value.type, value.shape);
  return name;
}

// As Apple's tools do, it puts a value in place for an operation that expands weights, and in a constant for the rest.
Variable Function::apply(std::string_view operation, const std::vector<Argument>& arguments, const npu::Shape& shape,
                         Variable name) {
  using namespace field::argument;
  Message message(field::operation::kType, operation);
  for (const Argument& argument : arguments) {
    Message bindings;
    for (const Variable& variable : argument.variables) bindings.add(kBindings, Message(kAsName, variable));
    if (argument.variables.empty()) {
      bindings.add(kBindings, operation.starts_with("constexpr_") ? Message(kAsValue, argument.value.message)
                                                                  : Message(kAsName, constant(argument.value)));
    }
    message.add_entry(field::operation::kInputs, argument.parameter, bindings);
  }
  if (name.empty()) name = new_name();
  append(std::move(message), name, api::kHalf, shape);
  return name;
}

void Function::append(Message operation, const Variable& name, api::Type type, const npu::Shape& shape) {
  operation.add(field::operation::kOutputs, declaration(name, tensor_type(type, shape)));
  block_.add(field::block::kOperations, operation.add_entry(field::operation::kAttributes, "name", text(name).message));
}

Message Function::finish() const {
  Message function = inputs_;
  return function.add(field::function::kOpset, api::kOpset).add_entry(field::function::kBlocks, api::kOpset, block_);
}

}  // namespace nopal::coreml::mil
