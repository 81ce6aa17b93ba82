// What the host and the backends need to know about each op besides its formula. A new op gets a row here.
#pragma once

#include <nopal/plugin.h>

#include <cstddef>
#include <cstdint>
#include <iterator>

namespace nopal::kit {

enum OpFlag : std::uint32_t {
  kReadsMatrix = 1,  // its first weight is a matrix, in any weight format
  kIsAttention = 2,  // its parameters are npl_attention
  kWritesState = 4,
  kReadsOtherRows = 8,      // a row of its output depends on other rows of its input
  kNeedsWholeSequence = 16  // its input cannot be divided into several runs
};

struct OpTraits {
  std::uint32_t kind;
  const char* name;
  std::uint32_t flags = 0;
  // The bytes of its parameters that follow `struct_size`, up to the first pointer or padding. Cache keys hash them.
  std::size_t parameter_bytes = 0;
  std::uint32_t last_revision = 1;
};

inline constexpr OpTraits kOpTraits[] = {
    {0, "unknown"},
    {NPL_OP_EMBED, "embed", kReadsMatrix},
    {NPL_OP_MATMUL, "matmul", kReadsMatrix},
    {NPL_OP_RMS_NORM, "rms_norm", 0, sizeof npl_norm::epsilon},
    {NPL_OP_ROTATE, "rotate", 0, sizeof npl_rotate::transposed, 2},
    {NPL_OP_ROPE, "rope"},
    {NPL_OP_STORE_KV, "store_kv", kWritesState},
    {NPL_OP_ATTENTION, "attention", kIsAttention, sizeof npl_attention::scale + sizeof npl_attention::causal},
    {NPL_OP_ADD, "add"},
    {NPL_OP_ACTIVATION, "activation", 0, sizeof npl_activation::function},
    {NPL_OP_PICK, "pick"},
    {NPL_OP_CAUSAL_CONV, "causal_conv", kReadsOtherRows | kWritesState, 0, 2},
    {NPL_OP_LAYER_NORM, "layer_norm", 0, sizeof npl_norm::epsilon},
    {NPL_OP_AFFINE, "affine"},
    {NPL_OP_SLICE, "slice", 0, sizeof npl_slice::first},
    {NPL_OP_CONCAT, "concat"},
    {NPL_OP_CENTERED_CONV, "centered_conv", kReadsOtherRows | kNeedsWholeSequence},
    {NPL_OP_RELATIVE_ATTENTION, "relative_attention", kIsAttention,
     sizeof npl_attention::scale + sizeof npl_attention::causal, 2},
    {NPL_OP_DELTA_RULE, "delta_rule", kReadsOtherRows | kWritesState, 4 * sizeof(std::uint32_t)},
    {NPL_OP_REPEAT, "repeat"},
    {NPL_OP_POSITION_SCALE, "position_scale", 0, sizeof npl_position_scale::period},
    {NPL_OP_ROUTE, "route", 0, 3 * sizeof(std::uint32_t) + sizeof npl_route::epsilon},
    {NPL_OP_EXPERT_MATMUL, "expert_matmul", kReadsMatrix},
    {NPL_OP_EXPERT_SUM, "expert_sum"},
    {NPL_OP_CLAMP, "clamp"},
    {NPL_OP_ROPE_TABLE, "rope_table"},
};
static_assert(std::end(kOpTraits)[-1].kind + 1 == std::size(kOpTraits), "the rows are indexed by kind");

// The first row stands for an op that this version of the ABI does not have.
inline const OpTraits& op_traits(std::uint32_t kind) { return kOpTraits[kind < std::size(kOpTraits) ? kind : 0]; }
inline const char* op_name(std::uint32_t kind) { return op_traits(kind).name; }
inline bool has_flag(const npl_op& op, OpFlag flag) { return (op_traits(op.kind).flags & flag) != 0; }
inline bool is_matmul(const npl_op& op) { return op.kind == NPL_OP_MATMUL || op.kind == NPL_OP_EXPERT_MATMUL; }
inline bool is_attention(const npl_op& op) { return has_flag(op, kIsAttention); }

}  // namespace nopal::kit
