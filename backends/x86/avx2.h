// AVX2, with FMA and F16C. The comments here also define what the kernels expect of any instruction set.
#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/vector.h"

namespace nopal::x86 {

struct Avx2 {
  static constexpr std::size_t kLanes = 8;
  using F = float __attribute__((vector_size(32)));
  using I = std::int32_t __attribute__((vector_size(32)));
  using B = std::uint8_t __attribute__((vector_size(32)));

  // How many tokens of a matmul, and queries of attention, fit the registers.
  static constexpr std::size_t kTileTokens = 6;
  static constexpr std::size_t kTileQueries = 4;
  // How many tokens leave registers for unpacking the weights too.
  static constexpr std::size_t kDirectTokens = 4;
  // How many independent sums keep `dot` busy.
  static constexpr std::size_t kDotsInFlight = 4;
  // Whether a block's products are summed in 16 bits before they are widened.
  static constexpr bool kNarrowSums = true;
  // Added to 8-bit levels, where `dot` wants them unsigned.
  static constexpr std::uint8_t kWideBias = 0;

  template <class Vector>
  NOPAL_INLINE static __m256i raw(Vector x) {
    return reinterpret_cast<__m256i>(x);
  }

  NOPAL_INLINE static F fma(F a, F b, F c) { return _mm256_fmadd_ps(a, b, c); }
  NOPAL_INLINE static F max(F a, F b) { return _mm256_max_ps(a, b); }
  NOPAL_INLINE static I round(F x) { return reinterpret_cast<I>(_mm256_cvtps_epi32(x)); }
  NOPAL_INLINE static F load_halves(const std::uint16_t* source) { return _mm256_cvtph_ps(cpu::load<__m128i>(source)); }
  NOPAL_INLINE static void store_halves(std::uint16_t* target, F x) {
    cpu::store(target, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }
  NOPAL_INLINE static __m128i to_int16(I x) {
    return _mm_packs_epi32(_mm256_castsi256_si128(raw(x)), _mm256_extracti128_si256(raw(x), 1));
  }
  NOPAL_INLINE static void store_int8(std::int8_t* target, I x) {
    _mm_storeu_si64(target, _mm_packs_epi16(to_int16(x), to_int16(x)));
  }

  // ---- Unpacking codes

  // In each byte, `Width` bits move from bit `From` to bit `To`, and the rest are cleared.
  template <unsigned From, unsigned Width, unsigned To>
  NOPAL_INLINE static B field(B bytes) {
    if constexpr (From > To) bytes = reinterpret_cast<B>(_mm256_srli_epi16(raw(bytes), From - To));
    if constexpr (From < To) bytes = reinterpret_cast<B>(_mm256_slli_epi16(raw(bytes), To - From));
    return bytes & static_cast<std::uint8_t>(((1U << Width) - 1) << To);
  }

  struct Table {
    __m256i low;
    __m256i high;
  };
  NOPAL_INLINE static Table table(const std::uint8_t* entries) {
    return {_mm256_broadcastsi128_si256(cpu::load<__m128i>(entries)),
            _mm256_broadcastsi128_si256(cpu::load<__m128i>(entries + 16))};
  }
  NOPAL_INLINE static B lookup16(const Table& table, B index) {
    return reinterpret_cast<B>(_mm256_shuffle_epi8(table.low, raw(index)));
  }
  // The index's fifth bit is bit `Bit` of `plane`.
  template <unsigned Bit>
  NOPAL_INLINE static B lookup32(const Table& table, B index, B plane) {
    const __m256i upper = Bit == 7 ? raw(plane) : _mm256_slli_epi16(raw(plane), 7 - Bit);
    return reinterpret_cast<B>(_mm256_blendv_epi8(_mm256_shuffle_epi8(table.low, raw(index)),
                                                  _mm256_shuffle_epi8(table.high, raw(index)), upper));
  }

  // ---- Matmul: each lane is a row, and holds four of its weights

  // A token's four activations for one quad of a block.
  template <std::size_t Quad>
  NOPAL_INLINE static __m256i activations(const std::int8_t* block) {
    return _mm256_set1_epi32(cpu::load<std::int32_t>(block + Quad * 4));
  }

  using Narrow = __m256i;
  template <bool First>
  NOPAL_INLINE static void dot_narrow(Narrow& sums, B offsets, __m256i x) {
    const __m256i products = _mm256_maddubs_epi16(raw(offsets), x);
    sums = First ? products : _mm256_add_epi16(sums, products);
    keep_in_order(sums);
  }
  NOPAL_INLINE static I widen(I sums, Narrow narrow) {
    return sums + reinterpret_cast<I>(_mm256_madd_epi16(narrow, _mm256_set1_epi16(1)));
  }

  // Full-range levels would overflow 16 bits if offset, so their signs move onto the activations.
  template <std::size_t Quad>
  NOPAL_INLINE static void dot(I& sums, B levels, __m256i x) {
    sums = widen(sums, _mm256_maddubs_epi16(_mm256_abs_epi8(raw(levels)), _mm256_sign_epi8(x, raw(levels))));
    keep_in_order(sums);
  }

  // ---- Attention: a line of 16 by 4 int8 values against four 16-bit operands

  // Operands are stored in whatever form dot_line wants: here, in the order 0, 2, 1, 3.
  NOPAL_INLINE static void store_operand(std::int16_t* target, I x) {
    cpu::store(target, to_int16(reinterpret_cast<I>(_mm256_shuffle_epi32(raw(x), 0xd8))));
  }

  struct Line {
    __m256i even[2];
    __m256i odd[2];
  };
  NOPAL_INLINE static Line load_line(const std::int8_t* source) {
    const auto a = cpu::load<__m256i>(source), b = cpu::load<__m256i>(source + 32);
    return {{_mm256_srai_epi16(_mm256_slli_epi16(a, 8), 8), _mm256_srai_epi16(_mm256_slli_epi16(b, 8), 8)},
            {_mm256_srai_epi16(a, 8), _mm256_srai_epi16(b, 8)}};
  }

  struct LineSums {
    I parts[2];
  };
  NOPAL_INLINE static void dot_line(LineSums& sums, const Line& line, const std::int16_t* operands) {
    const auto add = [&](const __m256i(&bytes)[2], const std::int16_t* pair) NOPAL_INLINE_LAMBDA {
      const __m256i x = _mm256_set1_epi32(cpu::load<std::int32_t>(pair));
      cpu::unroll<2>([&](auto part) NOPAL_INLINE_LAMBDA {
        I sum = sums.parts[part] + reinterpret_cast<I>(_mm256_madd_epi16(bytes[part], x));
        keep_in_order(sum);
        sums.parts[part] = sum;
      });
    };
    add(line.even, operands);
    add(line.odd, operands + 2);
  }
  NOPAL_INLINE static I total(const LineSums& sums, std::size_t part) { return sums.parts[part]; }

  // Without this barrier, the compiler reassociates the integer sums and runs out of registers.
  template <class Vector>
  NOPAL_INLINE static void keep_in_order(Vector& sum) {
    asm volatile("" : "+x"(sum));
  }
};

}  // namespace nopal::x86
