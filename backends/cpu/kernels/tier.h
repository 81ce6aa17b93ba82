// Makes a tier's table of kernels from its instruction set.
#pragma once

#include "backends/cpu/kernels/attention.h"
#include "backends/cpu/kernels/delta_rule.h"
#include "backends/cpu/kernels/encoder_attention.h"
#include "backends/cpu/kernels/matmul.h"
#include "backends/cpu/kernels/rotate.h"
#include "backends/cpu/kernels/rows.h"

namespace nopal::cpu {

template <class Isa, class Tiles = DotTiles<Isa>>
constexpr Kernels make_kernels(const char* name) {
  return {
      .name = name,
      .rms_norm = RowKernels<Isa>::rms_norm,
      .layer_norm = RowKernels<Isa>::layer_norm,
      .multiply_add = RowKernels<Isa>::multiply_add,
      .rotate = RotateKernel<Isa>::rotate,
      .rope = RowKernels<Isa>::rope,
      .add = RowKernels<Isa>::add,
      .activation = RowKernels<Isa>::activation,
      .quantize_row = RowKernels<Isa>::quantize_row,
      .quantize_blocks = RowKernels<Isa>::quantize_blocks,
      .multiply = MatmulKernel<Isa, Tiles>::multiply,
      .store_kv = AttentionKernels<Isa>::store_kv,
      .attend = AttentionKernels<Isa>::attend,
      .attend_block = EncoderAttention<Isa>::attend,
      .merge = AttentionKernels<Isa>::merge,
      .normalize = AttentionKernels<Isa>::normalize,
      .scale = RowKernels<Isa>::scale,
      .clamp = RowKernels<Isa>::clamp,
      .add_scaled = RowKernels<Isa>::add_scaled,
      .delta_chunk = DeltaKernels<Isa>::chunk,
      .delta_update = DeltaKernels<Isa>::update,
  };
}

}  // namespace nopal::cpu
