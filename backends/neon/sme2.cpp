// Dot products for a few tokens, and SME2's outer products for more. The plugin checks that its vectors have 64 bytes,
// so that a line of a panel is one vector, and 16 tokens by 16 rows are one tile.
#include "backends/cpu/kernels/tier.h"
#include "backends/neon/neon.h"
#include "backends/neon/tiers.h"

namespace nopal::neon {
namespace {

// A type of its own keeps this file's kernels apart from dot.cpp's.
struct NeonSme2 : NeonDot {};

struct OuterProductTiles {
  using Few = cpu::DotTiles<NeonSme2>;
  static constexpr std::size_t kTokens = 16;
  static constexpr std::size_t kMaxFusedTokens = 2 * Few::kTokens;

  static void arrange(std::uint8_t* /*panel*/, std::size_t /*blocks*/) {}

  template <bool Wide>
  static void multiply(const std::uint8_t* panel, cpu::QuantizedRows x, std::size_t tokens, std::int32_t* sums) {
    if (tokens > Few::kTokens && !caller_holds_tiles()) return multiply_streaming(panel, x, tokens, sums);
    for (std::size_t token = 0; token < tokens; token += Few::kTokens) {
      Few().multiply<Wide>(panel, {x.data + token * x.stride, x.stride, x.blocks},
                           cpu::lesser(Few::kTokens, tokens - token), sums + token * kit::kPanelRows);
    }
  }

  // A function further up the stack may have left data in the tiles, and says so in TPIDR2_EL0.
  static bool caller_holds_tiles() {
    std::uint64_t block = 0;
    asm volatile("mrs %0, s3_3_c13_c0_5" : "=r"(block));
    return block != 0;
  }

  // Tile 3 transposes 64 columns of the tokens, which go in as rows and come out a quad at a time. Tiles 0 and 1 take
  // turns at the sums. The three instructions that are new in SME2 are numbers, since older assemblers lack them.
  // NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes the sums
  [[gnu::noinline]] static void multiply_streaming(const std::uint8_t* panel, cpu::QuantizedRows x, std::size_t tokens,
                                                   std::int32_t* sums) {
    asm volatile(R"(
      .arch_extension sme
      smstart
      ptrue p0.b
      .inst 0x25207810  // ptrue pn8.b
      zero {za}
      mov x14, %[panel]
   1: mov x13, %[x]
      mov w12, #0
   2: ld1w {za3h.s[w12, 0]}, p0/z, [x13]
      add x13, x13, %[stride]
      add w12, w12, #1
      cmp x12, %[tokens]
      b.lo 2b
      mov w12, #0
   3: .inst 0xc0868460  // mov {z0.s-z3.s}, za3v.s[w12, 0:3]
      .inst 0xa04081c4  // ld1b {z4.b-z7.b}, pn8/z, [x14]
      smopa za0.s, p0/m, p0/m, z0.b, z4.b
      smopa za1.s, p0/m, p0/m, z1.b, z5.b
      smopa za0.s, p0/m, p0/m, z2.b, z6.b
      smopa za1.s, p0/m, p0/m, z3.b, z7.b
      add x14, x14, #256
      add w12, w12, #4
      cmp w12, #16
      b.lo 3b
      add %[x], %[x], #64
      subs %[blocks], %[blocks], #2
      b.gt 1b
      mov w12, #0
   4: mova z0.s, p0/m, za0h.s[w12, 0]
      mova z1.s, p0/m, za1h.s[w12, 0]
      add z0.s, z0.s, z1.s
      st1w {z0.s}, p0, [%[sums]]
      add %[sums], %[sums], #64
      add w12, w12, #1
      cmp x12, %[tokens]
      b.lo 4b
      smstop
    )"
                 : [x] "+&r"(x.data), [blocks] "+&r"(x.blocks), [sums] "+&r"(sums)
                 : [panel] "r"(panel), [stride] "r"(x.stride), [tokens] "r"(tokens)
                 // Changing modes clears every vector register.
                 : "x12", "x13", "x14", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12",
                   "v13", "v14", "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26",
                   "v27", "v28", "v29", "v30", "v31", "cc", "memory");
  }
};

}  // namespace

constexpr cpu::Kernels kNeonSme2 = cpu::make_kernels<NeonSme2, OuterProductTiles>("neon-sme2");

}  // namespace nopal::neon
