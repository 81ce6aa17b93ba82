#include "engine/graph/ops.h"

#include <fmt/format.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "engine/graph/stage.h"
#include "support/json.h"

namespace nopal::graph {
namespace {

using Operands = std::vector<const Value*>;
using Lowering = std::function<kit::Tensor(Stage&)>;

// In the order of NPL_IDENTITY and those after it.
constexpr const char* kFunctionNames[] = {"identity", "silu", "gelu_tanh", "gelu", "relu", "sigmoid", "tanh"};

std::size_t read_choice(const JsonFields& fields, const char* key, std::span<const char* const> names) {
  const auto found = std::ranges::find(names, fields.string(key));
  if (found == names.end()) fields.reject(key, fmt::format("one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

template <class... Keys>
void allow(const JsonFields& fields, Keys... keys) {
  fields.reject_unknown({"name", "op", "inputs", "layer", "output", keys...});
}

float read_epsilon(const JsonFields& fields) {
  allow(fields, "epsilon");
  return static_cast<float>(fields.number("epsilon", 0, FLT_MAX, 1e-5));
}

const npl_weight* optional_vector(Stage& stage, const Operands& in, std::size_t place) {
  return place < in.size() ? &stage.weight(*in[place]) : nullptr;
}

Lowering embed(const JsonFields& fields, const Operands& in) {
  allow(fields);
  return [in](Stage& stage) {
    const Value& table = *in[1];
    const kit::Tensor ids = stage.ids(*in[0], table.rows);
    const kit::Tensor x =
        stage.graph.embed(ids, table.is_packed ? table.packed.weight : stage.weight(table, table.type));
    if (table.packed.rotation_scales == nullptr) return x;
    return stage.graph.rotate(x, table.packed.rotation_scales->weight, table.packed.rotation_mix->weight, true);
  };
}

Lowering matmul(const JsonFields& fields, const Operands& in) {
  allow(fields, "transposed", "precision");
  const Value& b = *in[1];
  const bool is_transposed = fields.boolean("transposed", false);
  const Type precision = read_type(fields, "precision", b.type);
  if (fields.find("precision") != nullptr && (precision == Type::kI32 || b.is_packed)) {
    fields.reject("precision", "f32, f16 or i8, and only for a matrix that is not packed");
  }
  if (in[0]->width != (is_transposed ? b.width : b.rows)) {
    fail(ErrorKind::kInvalidArgument, "{} is {} by {}, so it cannot be multiplied by {}{}, which is {} by {}",
         in[0]->name, in[0]->rows, in[0]->width, is_transposed ? "the transpose of " : "", b.name, b.rows, b.width);
  }
  return [in, is_transposed, precision](Stage& stage) {
    const cact::Tensor& packed = in[1]->packed;
    kit::Tensor x = stage.tensor(*in[0]);
    if (packed.rotation_scales != nullptr && is_transposed) {
      x = stage.graph.rotate(x, packed.rotation_scales->weight, packed.rotation_mix->weight);
    }
    const npl_weight& matrix =
        in[1]->is_packed && is_transposed ? packed.weight : stage.weight(*in[1], precision, !is_transposed);
    return stage.graph.matmul(x, matrix, optional_vector(stage, in, 2));
  };
}

Lowering rms_norm(const JsonFields& fields, const Operands& in) {
  return [in, epsilon = read_epsilon(fields)](Stage& stage) {
    return stage.graph.rms_norm(stage.tensor(*in[0]), stage.weight(*in[1]), epsilon);
  };
}

Lowering layer_norm(const JsonFields& fields, const Operands& in) {
  return [in, epsilon = read_epsilon(fields)](Stage& stage) {
    return stage.graph.layer_norm(stage.tensor(*in[0]), stage.weight(*in[1]), stage.weight(*in[2]), epsilon);
  };
}

Lowering affine(const JsonFields& fields, const Operands& in) {
  allow(fields);
  return [in](Stage& stage) {
    return stage.graph.affine(stage.tensor(*in[0]), stage.weight(*in[1]), optional_vector(stage, in, 2));
  };
}

Lowering rotate(const JsonFields& fields, const Operands& in) {
  allow(fields, "transposed");
  return [in, is_transposed = fields.boolean("transposed", false)](Stage& stage) {
    return stage.graph.rotate(stage.tensor(*in[0]), stage.weight(*in[1]), stage.weight(*in[2]), is_transposed);
  };
}

Lowering attention(const JsonFields& fields, const Operands& in) {
  allow(fields, "head_width", "scale", "causal", "window");
  const auto width = static_cast<std::uint32_t>(fields.integer("head_width", 1, in[1]->width, in[1]->width));
  const auto window = static_cast<std::uint32_t>(fields.integer("window", 1, kMaxSide, 0));
  const auto scale = static_cast<float>(fields.number("scale", -FLT_MAX, FLT_MAX, 1 / std::sqrt(width)));
  const bool is_causal = fields.boolean("causal", true);
  if (window > 0 && !is_causal) fields.reject("causal", "true when a window is given");
  return [=](Stage& stage) {
    const std::uint32_t kind = window > 0 ? NPL_STATE_RING : NPL_STATE_APPENDED;
    const npl_state* state = stage.graph.state(kind, NPL_F16, in[1]->width / width, width, window);
    stage.graph.store_kv(stage.tensor(*in[1]), stage.tensor(*in[2]), state);
    const kit::Tensor queries = stage.tensor(*in[0]);
    if (in.size() == 3) return stage.graph.attention(queries, state, scale, is_causal);
    return stage.graph.relative_attention(queries, stage.tensor(*in[3]), state, scale, is_causal);
  };
}

Lowering activation(const JsonFields& fields, const Operands& in) {
  allow(fields, "function");
  return [in, function = read_choice(fields, "function", kFunctionNames)](Stage& stage) {
    return stage.graph.activation(function, stage.tensor(*in[0]), in.size() > 1 ? stage.tensor(*in[1]) : nullptr);
  };
}

Lowering multiply(const JsonFields& fields, const Operands& in) {
  allow(fields);
  return
      [in](Stage& stage) { return stage.graph.activation(NPL_IDENTITY, stage.tensor(*in[0]), stage.tensor(*in[1])); };
}

Lowering slice(const JsonFields& fields, const Operands& in) {
  allow(fields, "first", "width");
  const std::int64_t first = fields.integer("first", 0, in[0]->width - 1, 0), rest = in[0]->width - first;
  return [in, first, width = fields.integer("width", 1, rest, rest)](Stage& stage) {
    return stage.graph.slice(stage.tensor(*in[0]), first, width);
  };
}

template <kit::Tensor (kit::Graph::*op)(kit::Tensor, kit::Tensor)>
Lowering of_two(const JsonFields& fields, const Operands& in) {
  allow(fields);
  return [in](Stage& stage) { return (stage.graph.*op)(stage.tensor(*in[0]), stage.tensor(*in[1])); };
}

template <kit::Tensor (kit::Graph::*op)(kit::Tensor, const npl_weight&)>
Lowering with_weight(const JsonFields& fields, const Operands& in) {
  allow(fields);
  return [in](Stage& stage) { return (stage.graph.*op)(stage.tensor(*in[0]), stage.weight(*in[1])); };
}

Lowering causal_conv(const JsonFields& fields, const Operands& in) {
  allow(fields);
  return [in](Stage& stage) { return stage.graph.causal_conv(stage.tensor(*in[0]), stage.weight(*in[1])); };
}

Lowering on_host(const JsonFields& fields, const Operands& in) {
  allow(fields);
  in[0]->require_floats();
  return nullptr;
}

struct Definition {
  const char* name;
  std::size_t min_operands;
  std::size_t max_operands;
  bool has_weights;  // all operands but the first
  bool has_positions;
  Lowering (*read)(const JsonFields&, const Operands&);
  Node::Kind kind = Node::Kind::kOnBackend;
};

constexpr Definition kDefinitions[] = {{"activation", 1, 2, false, false, activation},
                                       {"add", 2, 2, false, false, of_two<&kit::Graph::add>},
                                       {"affine", 2, 3, true, false, affine},
                                       {"attention", 3, 4, false, true, attention},
                                       {"causal_conv", 2, 2, true, true, causal_conv},
                                       {"centered_conv", 2, 2, true, false, with_weight<&kit::Graph::centered_conv>},
                                       {"concat", 2, 2, false, false, of_two<&kit::Graph::concat>},
                                       {"embed", 2, 2, true, false, embed},
                                       {"layer_norm", 3, 3, true, false, layer_norm},
                                       {"matmul", 2, 3, true, false, matmul},
                                       {"multiply", 2, 2, false, false, multiply},
                                       {"pick", 1, 1, false, false, on_host, Node::Kind::kPick},
                                       {"rms_norm", 2, 2, true, false, rms_norm},
                                       {"rope", 2, 2, true, true, with_weight<&kit::Graph::rope>},
                                       {"rotate", 3, 3, true, false, rotate},
                                       {"slice", 1, 1, false, false, slice},
                                       {"transpose", 1, 1, false, false, on_host, Node::Kind::kTranspose}};

}  // namespace

Node read_op(const std::string& op, const JsonFields& fields, const Operands& operands) {
  const Definition* found = std::ranges::find(kDefinitions, op, &Definition::name);
  if (found == std::end(kDefinitions)) {
    std::string names = "one of input, constant";
    for (const Definition& definition : kDefinitions) names.append(", ").append(definition.name);
    fields.reject("op", names);
  }
  if (operands.size() < found->min_operands || operands.size() > found->max_operands) {
    fields.reject("inputs",
                  found->min_operands == found->max_operands
                      ? fmt::format("a list of {} for {}", found->max_operands, op)
                      : fmt::format("a list of {} or {} for {}", found->min_operands, found->max_operands, op));
  }
  return {.kind = found->kind,
          .operands = operands,
          .weight_count = found->has_weights ? operands.size() - 1 : 0,
          .has_positions = found->has_positions,
          .lower = found->read(fields, operands)};
}

Type read_type(const JsonFields& fields, const char* key, Type fallback) {
  return fields.find(key) == nullptr ? fallback : static_cast<Type>(read_choice(fields, key, kTypeNames));
}

}  // namespace nopal::graph
