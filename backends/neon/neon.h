// NEON as every 64-bit Arm core has it, and with dot products. backends/x86/avx2.h explains the members.
#pragma once

#include <arm_neon.h>

#include "backends/cpu/kernels/vector.h"

namespace nopal::neon {

struct Neon {
  static constexpr std::size_t kLanes = 4;
  using F = float32x4_t;
  using I = int32x4_t;
  using B = uint8x16_t;

  static constexpr std::size_t kTileTokens = 3;
  static constexpr std::size_t kTileQueries = 4;
  static constexpr std::size_t kDirectTokens = 3;
  static constexpr std::size_t kDotsInFlight = 4;
  static constexpr bool kNarrowSums = true;
  static constexpr std::uint8_t kWideBias = 0;

  NOPAL_INLINE static int8x16_t as_signed(B bytes) { return vreinterpretq_s8_u8(bytes); }

  NOPAL_INLINE static F fma(F a, F b, F c) { return vfmaq_f32(c, a, b); }
  NOPAL_INLINE static F max(F a, F b) { return vmaxq_f32(a, b); }
  NOPAL_INLINE static I round(F x) { return vcvtnq_s32_f32(x); }
  NOPAL_INLINE static F load_halves(const std::uint16_t* source) {
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(source)));
  }
  NOPAL_INLINE static void store_halves(std::uint16_t* target, F x) {
    vst1_u16(target, vreinterpret_u16_f16(vcvt_f16_f32(x)));
  }
  NOPAL_INLINE static void store_int8(std::int8_t* target, I x) {
    const int16x4_t words = vmovn_s32(x);
    cpu::store(target, vget_lane_s32(vreinterpret_s32_s8(vmovn_s16(vcombine_s16(words, words))), 0));
  }

  template <unsigned From, unsigned Width, unsigned To>
  NOPAL_INLINE static B field(B bytes) {
    if constexpr (From > To) bytes = vshrq_n_u8(bytes, From - To);
    if constexpr (From < To) bytes = vshlq_n_u8(bytes, To - From);
    if constexpr (To == 0 && From + Width == 8) return bytes;
    return bytes & static_cast<std::uint8_t>(((1U << Width) - 1) << To);
  }

  using Table = uint8x16x2_t;
  NOPAL_INLINE static Table table(const std::uint8_t* entries) { return {{vld1q_u8(entries), vld1q_u8(entries + 16)}}; }
  NOPAL_INLINE static B lookup16(const Table& table, B index) { return vqtbl1q_u8(table.val[0], index); }
  NOPAL_INLINE static B lookup32(const Table& table, B index) { return vqtbl2q_u8(table, index); }

  // One instruction takes a nibble and puts it beside other bits, so this tier joins a code's two planes itself.
  static constexpr bool kInsertsBits = true;

  // A quad's codes, from its line of nibbles and its line of the high plane, which has `Width` bits a code. Quads whose
  // bits lie a nibble apart in that line share one shift and one mask.
  template <unsigned Width, std::size_t Quad>
  NOPAL_INLINE static B join_planes(B nibbles, B plane) {
    constexpr unsigned kBit = Quad * Width % 8;
    constexpr bool kIsLowNibble = Quad % 2 == 0;
    if constexpr (!kIsLowNibble && kBit + Width == 8) {
      return vsriq_n_u8(vshrq_n_u8(plane, 4 - Width), nibbles, 4);
    } else if constexpr (!kIsLowNibble && kBit + Width == 4) {
      return vshrq_n_u8(vsriq_n_u8(vshlq_n_u8(plane, 4), nibbles, Width), 4 - Width);
    } else {
      if constexpr (kBit % 4 > 0) plane = vshrq_n_u8(plane, kBit % 4);
      plane = opaque(plane & static_cast<std::uint8_t>(((1U << Width) - 1) * 0x11));
      if constexpr (kIsLowNibble) {
        return kBit < 4 ? vsliq_n_u8(nibbles, plane, 4) : vbslq_u8(opaque(vdupq_n_u8(15)), nibbles, plane);
      } else {
        return vsriq_n_u8(kBit < 4 ? vshlq_n_u8(plane, 4) : plane, nibbles, 4);
      }
    }
  }

  // Keeps the compiler from splitting a shared mask, or a select, into more instructions.
  NOPAL_INLINE static B opaque(B bytes) {
    asm("" : "+w"(bytes));
    return bytes;
  }

  template <std::size_t Quad>
  NOPAL_INLINE static int8x16_t activations(const std::int8_t* block) {
    return vreinterpretq_s8_s32(vdupq_n_s32(cpu::load<std::int32_t>(block + Quad * 4)));
  }

  struct Narrow {
    int16x8_t low;
    int16x8_t high;
  };
  template <bool First>
  NOPAL_INLINE static void dot_narrow(Narrow& sums, B offsets, int8x16_t x) {
    const int8x16_t weights = as_signed(offsets);
    sums.low = First ? vmull_s8(vget_low_s8(weights), vget_low_s8(x))
                     : vmlal_s8(sums.low, vget_low_s8(weights), vget_low_s8(x));
    sums.high = First ? vmull_high_s8(weights, x) : vmlal_high_s8(sums.high, weights, x);
  }
  NOPAL_INLINE static I widen(I sums, Narrow narrow) { return vpadalq_s16(sums, vpaddq_s16(narrow.low, narrow.high)); }

  // Two full-range products still fit 16 bits, because no activation is -128.
  template <std::size_t Quad>
  NOPAL_INLINE static void dot(I& sums, B levels, int8x16_t x) {
    Narrow products;
    dot_narrow<true>(products, levels, x);
    sums = widen(sums, products);
  }

  NOPAL_INLINE static void store_operand(std::int16_t* target, I x) { vst1_s16(target, vmovn_s32(x)); }

  struct Line {
    int16x8_t columns[4][2];
  };
  NOPAL_INLINE static Line load_line(const std::int8_t* source) {
    const int8x16x4_t bytes = vld4q_s8(source);
    Line line;
    cpu::unroll<4>([&](auto k) NOPAL_INLINE_LAMBDA {
      line.columns[k][0] = vmovl_s8(vget_low_s8(bytes.val[k]));
      line.columns[k][1] = vmovl_high_s8(bytes.val[k]);
    });
    return line;
  }

  struct LineSums {
    I parts[4];
  };
  NOPAL_INLINE static void dot_line(LineSums& sums, const Line& line, const std::int16_t* operands) {
    const int16x4_t x = vld1_s16(operands);
    cpu::unroll<4>([&](auto k) NOPAL_INLINE_LAMBDA {
      constexpr int kLane = k;
      cpu::unroll<2>([&](auto half) NOPAL_INLINE_LAMBDA {
        sums.parts[2 * half] = vmlal_lane_s16(sums.parts[2 * half], vget_low_s16(line.columns[k][half]), x, kLane);
        sums.parts[2 * half + 1] = vmlal_high_lane_s16(sums.parts[2 * half + 1], line.columns[k][half], x, kLane);
      });
    });
  }
  NOPAL_INLINE static I total(const LineSums& sums, std::size_t part) { return sums.parts[part]; }
};

#ifdef __ARM_FEATURE_DOTPROD
struct NeonDot : Neon {
  static constexpr std::size_t kTileTokens = 4;
  static constexpr std::size_t kDirectTokens = 4;
  static constexpr std::size_t kTileQueries = 3;
  static constexpr bool kNarrowSums = false;

  // Four quads at a time; `dot` picks the lane.
  template <std::size_t Quad>
  NOPAL_INLINE static int8x16_t activations(const std::int8_t* block) {
    return vld1q_s8(block + Quad / 4 * 16);
  }
  template <std::size_t Quad>
  NOPAL_INLINE static void dot(I& sums, B weights, int8x16_t x) {
    sums = vdotq_laneq_s32(sums, as_signed(weights), x, Quad % 4);
  }

  // Four operands are stored as four low bytes and four high ones, both signed.
  NOPAL_INLINE static void store_operand(std::int16_t* target, I x) {
    vst1_s8(reinterpret_cast<std::int8_t*>(target), vmovn_s16(vcombine_s16(vmovn_s32(x), vrshrn_n_s32(x, 8))));
  }

  struct Line {
    int8x16_t parts[4];
  };
  NOPAL_INLINE static Line load_line(const std::int8_t* source) {
    return {{vld1q_s8(source), vld1q_s8(source + 16), vld1q_s8(source + 32), vld1q_s8(source + 48)}};
  }

  struct LineSums {
    I low[4];
    I high[4];
  };
  NOPAL_INLINE static void dot_line(LineSums& sums, const Line& line, const std::int16_t* operands) {
    const int8x8_t x = vld1_s8(reinterpret_cast<const std::int8_t*>(operands));
    cpu::unroll<4>([&](auto part) NOPAL_INLINE_LAMBDA {
      sums.low[part] = vdotq_lane_s32(sums.low[part], line.parts[part], x, 0);
      sums.high[part] = vdotq_lane_s32(sums.high[part], line.parts[part], x, 1);
    });
  }
  NOPAL_INLINE static I total(const LineSums& sums, std::size_t part) {
    return vshlq_n_s32(sums.high[part], 8) + sums.low[part];
  }
};
#endif

}  // namespace nopal::neon
