// AVX-512 VNNI, alone and with AMX. They share every kernel but the matmul of many tokens.
#include "backends/x86/avx512.h"

#include "backends/cpu/kernels/tier.h"
#include "backends/x86/tiers.h"

namespace nopal::x86 {
namespace {

// A core can load only as many vectors as it multiplies. Two panels share each load of activations.
struct PairedTiles : cpu::DotTiles<Avx512> {
  [[gnu::noinline]] static void multiply_two(const std::uint8_t* first, const std::uint8_t* second,
                                             cpu::QuantizedRows x, std::int32_t (&sums)[2][kTokens * kit::kPanelRows]) {
    Avx512::I totals[2][kTokens] = {};
    for (const std::int8_t *block = x.data, *end = block + x.blocks * kit::kBlockColumns; block != end;
         block += kit::kBlockColumns) {
      cpu::unroll<kit::kBlockQuads>([&](auto q) NOPAL_INLINE_LAMBDA {
        const auto a = cpu::load<Avx512::B>(first), b = cpu::load<Avx512::B>(second);
        cpu::unroll<kTokens>([&](auto t) NOPAL_INLINE_LAMBDA {
          const Avx512::I values = Avx512::activations<q>(block + t * x.stride);
          Avx512::dot<q>(totals[0][t], a, values);
          Avx512::dot<q>(totals[1][t], b, values);
        });
        first += kit::kLineBytes;
        second += kit::kLineBytes;
      });
    }
    cpu::unroll<2 * kTokens>([&](auto i) NOPAL_INLINE_LAMBDA {
      cpu::store(sums[i / kTokens] + i % kTokens * kit::kPanelRows, totals[i / kTokens][i % kTokens]);
    });
  }
};

// An unpacked panel already has the layout of AMX's second operand: 16 lines make a tile of 64 columns.
class AmxTiles : public cpu::DotTiles<Avx512> {
 public:
  static constexpr std::size_t kTokens = 64;
  static constexpr std::size_t kMaxFusedTokens = 8;

  AmxTiles() = default;
  AmxTiles(const AmxTiles&) = delete;
  AmxTiles& operator=(const AmxTiles&) = delete;
  // Releases the AMX tiles. The thread may be the app's own, and live tiles slow down each of its context switches.
  ~AmxTiles() {
    if (configured_) _tile_release();
  }

  template <bool Wide>
  void multiply(const std::uint8_t* panel, cpu::QuantizedRows x, std::size_t tokens, std::int32_t* sums) {
    if (tokens <= kFewTokens) return DotTiles::multiply<Wide>(panel, x, tokens, sums);
    if (!configured_) configure();
    // Rows are padded to whole tiles, and with zeros to 64 columns, which cancel what lies beyond the panel.
    const std::size_t groups = kit::ceil_div(tokens, kRows);
    const auto stride = static_cast<long>(x.stride), group = static_cast<long>(kRows * x.stride);
    fence();
    _tile_zero(0);
    _tile_zero(1);
    _tile_zero(2);
    _tile_zero(3);
    for (std::size_t column = 0; column < x.blocks * kit::kBlockColumns; column += kBytes) {
      _tile_loadd(4, panel + column * kit::kPanelRows, kBytes);
      _tile_loadd(5, x.data + column, stride);
      _tile_dpbsud(0, 5, 4);
      if (groups == 1) continue;
      _tile_loadd(6, x.data + column + group, stride);
      _tile_dpbsud(1, 6, 4);
      if (groups == 2) continue;
      _tile_loadd(7, x.data + column + 2 * group, stride);
      _tile_dpbsud(2, 7, 4);
      if (groups == 3) continue;
      _tile_loadd(5, x.data + column + 3 * group, stride);
      _tile_dpbsud(3, 5, 4);
    }
    constexpr std::size_t kTileSums = kRows * kit::kPanelRows;
    _tile_stored(0, sums, kBytes);
    _tile_stored(1, sums + kTileSums, kBytes);
    _tile_stored(2, sums + 2 * kTileSums, kBytes);
    _tile_stored(3, sums + 3 * kTileSums, kBytes);
    fence();
  }

 private:
  static constexpr std::size_t kRows = cpu::kQuantizedRowGroup, kBytes = cpu::kQuantizedRowAlignment, kFewTokens = 4;

  struct alignas(64) Config {
    std::uint8_t palette;
    std::uint8_t reserved[15];
    std::uint16_t row_bytes[16];
    std::uint8_t rows[16];
  };

  // GCC's tile intrinsics do not tell it what memory they touch.
  static void fence() { asm volatile("" ::: "memory"); }

  void configure() {
    static constexpr Config kConfig = {1,
                                       {},
                                       {kBytes, kBytes, kBytes, kBytes, kBytes, kBytes, kBytes, kBytes},
                                       {kRows, kRows, kRows, kRows, kRows, kRows, kRows, kRows}};
    _tile_loadconfig(&kConfig);
    configured_ = true;
  }

  bool configured_ = false;
};

}  // namespace

constexpr cpu::Kernels kAvx512Vnni = cpu::make_kernels<Avx512, PairedTiles>("avx512-vnni");
constexpr cpu::Kernels kAmx = cpu::make_kernels<Avx512, AmxTiles>("amx");

}  // namespace nopal::x86
