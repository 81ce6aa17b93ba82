// AVX2 with dot products that sum in 32 bits.
#include "backends/cpu/kernels/tier.h"
#include "backends/x86/avx2.h"
#include "backends/x86/tiers.h"

namespace nopal::x86 {
namespace {

struct AvxVnni : Avx2 {
  static constexpr bool kNarrowSums = false;
  static constexpr std::uint8_t kWideBias = 128;

  template <std::size_t Quad>
  NOPAL_INLINE static void dot(I& sums, B weights, __m256i x) {
    sums = reinterpret_cast<I>(_mm256_dpbusd_avx_epi32(raw(sums), raw(weights), x));
    keep_in_order(sums);
  }

  NOPAL_INLINE static void dot_line(LineSums& sums, const Line& line, const std::int16_t* operands) {
    const __m256i even = _mm256_set1_epi32(cpu::load<std::int32_t>(operands));
    const __m256i odd = _mm256_set1_epi32(cpu::load<std::int32_t>(operands + 2));
    cpu::unroll<2>([&](auto part) NOPAL_INLINE_LAMBDA {
      const __m256i half = _mm256_dpwssd_avx_epi32(raw(sums.parts[part]), line.even[part], even);
      sums.parts[part] = reinterpret_cast<I>(_mm256_dpwssd_avx_epi32(half, line.odd[part], odd));
    });
  }
};

}  // namespace

constexpr cpu::Kernels kAvxVnni = cpu::make_kernels<AvxVnni>("avx-vnni");

}  // namespace nopal::x86
