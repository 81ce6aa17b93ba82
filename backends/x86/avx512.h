// AVX-512 with VNNI: a whole line is one vector. avx2.h explains the members.
#pragma once

#include <immintrin.h>

#include "backends/cpu/kernels/vector.h"

namespace nopal::x86 {

struct Avx512 {
  static constexpr std::size_t kLanes = 16;
  using F = float __attribute__((vector_size(64)));
  using I = std::int32_t __attribute__((vector_size(64)));
  using B = std::uint8_t __attribute__((vector_size(64)));
  using Words = std::int16_t __attribute__((vector_size(64)));

  static constexpr std::size_t kTileTokens = 10;
  static constexpr std::size_t kTileQueries = 4;
  static constexpr std::size_t kDirectTokens = 8;
  static constexpr std::size_t kDotsInFlight = 8;
  static constexpr bool kNarrowSums = false;
  static constexpr std::uint8_t kWideBias = 128;
  using Narrow = I;

  template <class Vector>
  NOPAL_INLINE static __m512i raw(Vector x) {
    return reinterpret_cast<__m512i>(x);
  }
  NOPAL_INLINE static I splat_word(const void* source) { return cpu::load<std::int32_t>(source) - I{}; }

  NOPAL_INLINE static F fma(F a, F b, F c) { return _mm512_fmadd_ps(a, b, c); }
  NOPAL_INLINE static F max(F a, F b) { return _mm512_max_ps(a, b); }
  NOPAL_INLINE static I round(F x) { return reinterpret_cast<I>(_mm512_cvtps_epi32(x)); }
  NOPAL_INLINE static F load_halves(const std::uint16_t* source) { return _mm512_cvtph_ps(cpu::load<__m256i>(source)); }
  NOPAL_INLINE static void store_halves(std::uint16_t* target, F x) {
    cpu::store(target, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
  }
  NOPAL_INLINE static void store_int8(std::int8_t* target, I x) { cpu::store(target, _mm512_cvtepi32_epi8(raw(x))); }

  template <unsigned From, unsigned Width, unsigned To>
  NOPAL_INLINE static B field(B bytes) {
    if constexpr (From > To) bytes = reinterpret_cast<B>(reinterpret_cast<Words>(bytes) >> (From - To));
    if constexpr (From < To) bytes = reinterpret_cast<B>(reinterpret_cast<Words>(bytes) << (To - From));
    return bytes & static_cast<std::uint8_t>(((1U << Width) - 1) << To);
  }

  struct Table {
    __m512i low;
    __m512i high;
  };
  NOPAL_INLINE static Table table(const std::uint8_t* entries) {
    return {_mm512_broadcast_i32x4(cpu::load<__m128i>(entries)),
            _mm512_broadcast_i32x4(cpu::load<__m128i>(entries + 16))};
  }
  NOPAL_INLINE static B lookup16(const Table& table, B index) {
    return reinterpret_cast<B>(_mm512_shuffle_epi8(table.low, raw(index)));
  }
  template <unsigned Bit>
  NOPAL_INLINE static B lookup32(const Table& table, B index, B plane) {
    const __mmask64 upper = _mm512_test_epi8_mask(raw(plane), raw(B{} + static_cast<std::uint8_t>(1U << Bit)));
    return reinterpret_cast<B>(_mm512_mask_shuffle_epi8(raw(lookup16(table, index)), upper, table.high, raw(index)));
  }

  template <std::size_t Quad>
  NOPAL_INLINE static I activations(const std::int8_t* block) {
    return splat_word(block + Quad * 4);
  }
  template <std::size_t Quad>
  NOPAL_INLINE static void dot(I& sums, B weights, I x) {
    sums = reinterpret_cast<I>(_mm512_dpbusd_epi32(raw(sums), raw(weights), raw(x)));
  }

  NOPAL_INLINE static void store_operand(std::int16_t* target, I x) {
    cpu::store(target, _mm512_cvtepi32_epi16(
                           raw(__builtin_shufflevector(x, x, 0, 2, 1, 3, 4, 6, 5, 7, 8, 10, 9, 11, 12, 14, 13, 15))));
  }

  struct Line {
    Words even;
    Words odd;
  };
  NOPAL_INLINE static Line load_line(const std::int8_t* source) {
    const auto words = cpu::load<Words>(source);
    return {(words << 8) >> 8, words >> 8};
  }

  struct LineSums {
    I even;
    I odd;
  };
  NOPAL_INLINE static void dot_line(LineSums& sums, const Line& line, const std::int16_t* operands) {
    sums.even = reinterpret_cast<I>(_mm512_dpwssd_epi32(raw(sums.even), raw(line.even), raw(splat_word(operands))));
    sums.odd = reinterpret_cast<I>(_mm512_dpwssd_epi32(raw(sums.odd), raw(line.odd), raw(splat_word(operands + 2))));
  }
  NOPAL_INLINE static I total(const LineSums& sums, std::size_t /*part*/) { return sums.even + sums.odd; }
};

}  // namespace nopal::x86
