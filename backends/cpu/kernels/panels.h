// The integer core of a matmul: a panel of 16 rows against a few tokens.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace nopal::cpu {

// The prefetch distance for weights, which are streamed from main memory.
constexpr std::size_t kPrefetchBytes = 6144;

// Reads a panel where it lies in the file. Each quad comes out as a byte a weight: its offset, or at 8 bits its level
// plus Isa::kWideBias. With `Uniform`, each offset equals its code, so none is looked up.
template <class Isa, unsigned Bits, bool Uniform = false>
class PackedPanel {
 public:
  using B = typename Isa::B;
  static constexpr bool kWide = Bits == 8;
  static constexpr bool kHasTwoPlanes = Bits == 5 || Bits == 6;

  NOPAL_INLINE PackedPanel(const std::uint8_t* data, const Levels& levels)
      : block_(data), table_(Isa::table(levels.offsets)) {}

  template <std::size_t Quad>
  NOPAL_INLINE B quad(std::size_t part) const {
    constexpr unsigned kLow = kit::low_plane_bits(Bits), kHigh = Bits - kLow;
    const auto line = [&](std::size_t index)
                          NOPAL_INLINE_LAMBDA { return load<B>(block_ + index * kit::kLineBytes + part * sizeof(B)); };
    if constexpr (kWide) {
      return line(Quad) ^ Isa::kWideBias;
    } else {
      const B low = Isa::template field<Quad * kLow % 8, kLow, 0>(line(Quad * kLow / 8));
      if constexpr (kHigh == 0) {
        return Uniform ? low : Isa::lookup16(table_, low);
      } else if constexpr (kHasTwoPlanes && requires { Isa::kInsertsBits; }) {
        const B code = Isa::template join_planes<kHigh, Quad>(line(Quad / 2), line(kLow + Quad * kHigh / 8));
        return Bits == 6 ? code : Isa::lookup32(table_, code);
      } else if constexpr (Bits == 5) {
        return Isa::template lookup32<Quad>(table_, low, line(kLow));
      } else {
        const B code = low | Isa::template field<Quad * kHigh % 8, kHigh, kLow>(line(kLow + Quad * kHigh / 8));
        return Bits == 6 ? code : Isa::lookup16(table_, code);
      }
    }
  }

  NOPAL_INLINE void next_block() {
    unroll<Bits>([&](auto i)
                     NOPAL_INLINE_LAMBDA { __builtin_prefetch(block_ + kPrefetchBytes + i * kit::kLineBytes); });
    block_ += Bits * kit::kLineBytes;
  }

 private:
  const std::uint8_t* block_;
  typename Isa::Table table_;
};

// A PackedPanel that also writes what it gives to a buffer.
template <class Isa, unsigned Bits>
struct UnpackingPanel {
  static constexpr bool kWide = Bits == 8;

  template <std::size_t Quad>
  NOPAL_INLINE typename Isa::B quad(std::size_t part) const {
    const typename Isa::B weights = packed.template quad<Quad>(part);
    store(block + Quad * kit::kLineBytes + part * sizeof weights, weights);
    return weights;
  }
  NOPAL_INLINE void next_block() {
    packed.next_block();
    block += kit::kBlockQuads * kit::kLineBytes;
  }

  PackedPanel<Isa, Bits> packed;
  std::uint8_t* block;
};

// Reads what a PackedPanel gave, from a buffer.
template <class Isa, bool Wide>
struct UnpackedPanel {
  static constexpr bool kWide = Wide;

  template <std::size_t Quad>
  NOPAL_INLINE typename Isa::B quad(std::size_t part) const {
    return load<typename Isa::B>(block + Quad * kit::kLineBytes + part * sizeof(typename Isa::B));
  }
  NOPAL_INLINE void next_block() { block += kit::kBlockQuads * kit::kLineBytes; }

  const std::uint8_t* block;
};

struct QuantizedRows {
  const std::int8_t* data;
  std::size_t stride;
  std::size_t blocks;
};

// Writes sums[token][16].
template <class Isa, std::size_t Tokens, class Panel>
[[gnu::noinline]] void multiply_panel(Panel panel, QuantizedRows x, std::int32_t* sums) {
  using I = typename Isa::I;
  constexpr std::size_t kParts = Vectors<Isa>::kPerLine, kSums = Tokens * kParts;
  constexpr bool kNarrow = Isa::kNarrowSums && !Panel::kWide;
  // A dot product takes several cycles, so too few sums are split into independent chains.
  constexpr std::size_t kChains =
      Isa::kNarrowSums ? 1 : lesser<std::size_t>(4, kit::ceil_div(Isa::kDotsInFlight, kSums));
  // The parts of a line that go through a block together. Joining planes needs too many registers for all of them.
  constexpr bool kInserts = requires { requires Isa::kInsertsBits && Panel::kHasTwoPlanes; };
  constexpr std::size_t kGroup = kInserts ? 2 : kParts;

  // With narrow sums, the registers go to those, and the wide ones stay in memory.
  I wide[kChains][kSums] = {};
  if constexpr (kNarrow) unroll<kSums>([&](auto i) NOPAL_INLINE_LAMBDA { store(sums + i * Isa::kLanes, I{}); });
  for (const std::int8_t *block = x.data, *end = block + x.blocks * kit::kBlockColumns; block != end;
       block += kit::kBlockColumns) {
    [[maybe_unused]] typename Isa::Narrow narrow[kSums];
    unroll<kParts / kGroup * kit::kBlockQuads>([&](auto step) NOPAL_INLINE_LAMBDA {
      constexpr std::size_t kTurn = step % kit::kBlockQuads, kFirst = step / kit::kBlockQuads * kGroup;
      // An even quad's insertion overwrites the line of nibbles, so its odd partner goes first.
      constexpr std::size_t kQuad = kInserts ? kTurn ^ 1 : kTurn;
      typename Isa::B weights[kGroup];
      unroll<kGroup>([&](auto part) NOPAL_INLINE_LAMBDA { weights[part] = panel.template quad<kQuad>(kFirst + part); });
      unroll<Tokens>([&](auto t) NOPAL_INLINE_LAMBDA {
        const auto values = Isa::template activations<kQuad>(block + t * x.stride);
        unroll<kGroup>([&](auto part) NOPAL_INLINE_LAMBDA {
          constexpr std::size_t kAt = t * kParts + kFirst + part;
          if constexpr (kNarrow) {
            Isa::template dot_narrow<kTurn == 0>(narrow[kAt], weights[part], values);
          } else {
            Isa::template dot<kQuad>(wide[kQuad % kChains][kAt], weights[part], values);
          }
        });
      });
    });
    if constexpr (kNarrow) {
      asm volatile("" ::: "memory");  // or the compiler keeps a second copy of them on the stack
      unroll<kSums>([&](auto i) NOPAL_INLINE_LAMBDA {
        store(sums + i * Isa::kLanes, Isa::widen(load<I>(sums + i * Isa::kLanes), narrow[i]));
      });
    }
    panel.next_block();
  }
  if constexpr (!kNarrow) {
    unroll<kSums>([&](auto i) NOPAL_INLINE_LAMBDA {
      unroll<kChains - 1>([&](auto chain) NOPAL_INLINE_LAMBDA { wide[0][i] += wide[chain + 1][i]; });
      store(sums + i * Isa::kLanes, wide[0][i]);
    });
  }
}

// How most tiers multiply an unpacked panel. One with matrix instructions brings its own.
template <class Isa>
struct DotTiles {
  static constexpr std::size_t kTokens = Isa::kTileTokens;
  // Up to this many tokens, the first few are multiplied while the panel is unpacked.
  static constexpr std::size_t kMaxFusedTokens = 22;

  // May reorder a freshly unpacked panel.
  NOPAL_INLINE void arrange(std::uint8_t* /*panel*/, std::size_t /*blocks*/) {}

  template <bool Wide>
  NOPAL_INLINE void multiply(const std::uint8_t* panel, QuantizedRows x, std::size_t tokens, std::int32_t* sums) {
    with_constant<kTokens>(tokens, [&](auto count) NOPAL_INLINE_LAMBDA {
      multiply_panel<Isa, count>(UnpackedPanel<Isa, Wide>{panel}, x, sums);
    });
  }
};

}  // namespace nopal::cpu
