// Matrices times rows. Integer sums are exact and float sums go column by column, so a token's result does not depend
// on which other tokens come with it.
#pragma once

#include "backends/cpu/kernels/panels.h"

namespace nopal::cpu {

template <class Isa, class Tiles>
struct MatmulKernel {
  using V = Vectors<Isa>;
  using F = typename Isa::F;
  using I = typename Isa::I;
  static constexpr std::size_t kLanes = Isa::kLanes, kParts = V::kPerLine;
  using Line = F[kParts];
  static constexpr std::size_t kPanels = requires { &Tiles::multiply_two; } ? kMaxPanelsAtOnce : 1;

  static void multiply(const Product& product, std::size_t first, std::size_t last, void* workspace) {
    if (product.matrix->type == NPL_F16) {
      for (std::size_t panel = first; panel < last; ++panel) multiply_half(product, panel);
      return;
    }
    with_constant<8>(product.matrix->bits, [&](auto bits) NOPAL_INLINE_LAMBDA {
      if constexpr (kit::is_grouped_width(bits)) {
        if (product.matrix->type == NPL_GROUPED) return multiply_grouped<bits>(product, first, last);
      }
      if constexpr (kit::is_code_width(bits))
        multiply_codes<bits>(product, first, last, static_cast<std::uint8_t*>(workspace));
    });
  }

 private:
  // A few tokens multiply the packed codes directly, so that their arithmetic overlaps the wait for memory. More share
  // the cost of unpacking each panel into the cache.
  template <unsigned Bits>
  [[gnu::noinline]] static void multiply_codes(const Product& product, std::size_t first, std::size_t last,
                                               std::uint8_t* unpacked) {
    const npl_weight& matrix = *product.matrix;
    const std::size_t bytes = kit::code_panel_bytes(Bits, matrix.columns);
    const QuantizedRows x{static_cast<const std::int8_t*>(product.x), product.x_stride,
                          kit::ceil_div(matrix.columns, kit::kBlockColumns)};
    alignas(kit::kLineBytes) std::int32_t sums[kPanels][Tiles::kTokens * kit::kPanelRows];
    Tiles tiles;
    // Each count of tokens is a kernel of its own, so rare widths have one only for a single token.
    constexpr bool kIsCommon = Bits >= 4 && Bits <= 6;
    constexpr std::size_t kDirect = kIsCommon ? Isa::kDirectTokens : 1;
    // Another core may have written the row. Prefetching all of it is faster than missing on each cache line in turn.
    for (std::size_t at = 0; product.tokens == 1 && at < x.stride; at += kit::kLineBytes)
      __builtin_prefetch(x.data + at);
    // Evenly spaced levels, as `convert --target npu` makes them, spare a third of a single token's instructions.
    bool is_uniform = Bits == 4 && product.tokens == 1;
    for (unsigned code = 0; is_uniform && code < 16; ++code) is_uniform = product.levels->offsets[code] == code;
    const std::size_t unpacked_bytes = x.blocks * kit::kBlockQuads * kit::kLineBytes;
    for (std::size_t panel = first, panels = 1; panel < last; panel += panels) {
      const std::uint8_t* data = static_cast<const std::uint8_t*>(matrix.data) + panel * bytes;
      const PackedPanel<Isa, Bits> packed(data, *product.levels);
      __builtin_prefetch(matrix.row_scales + (panel + 2) * kit::kPanelRows);
      if (product.tokens <= kDirect) {
        claim_output(product, panel, 0, product.tokens);
        if (is_uniform) {
          multiply_panel<Isa, 1>(PackedPanel<Isa, 4, true>(data, *product.levels), x, sums[0]);
        } else {
          with_constant<kDirect>(
              product.tokens, [&](auto count) NOPAL_INLINE_LAMBDA { multiply_panel<Isa, count>(packed, x, sums[0]); });
        }
        finish(product, panel, 0, product.tokens, sums[0]);
        continue;
      }
      const std::size_t done = kIsCommon && product.tokens <= Tiles::kMaxFusedTokens ? kDirect : 0;
      if (done == 0) {
        panels = lesser(kPanels, last - panel);
        for (std::size_t p = 0; p < panels; ++p)
          unpack(PackedPanel<Isa, Bits>(data + p * bytes, *product.levels), x.blocks, unpacked + p * unpacked_bytes);
      } else if constexpr (kIsCommon) {
        multiply_panel<Isa, kDirect>(UnpackingPanel<Isa, Bits>{packed, unpacked}, x, sums[0]);
        finish(product, panel, 0, done, sums[0]);
      }
      tiles.arrange(unpacked, x.blocks);
      // Prefetches the next panels, a part at a time, while these are in use.
      const std::size_t share =
          done > 0 ? 0 : kit::round_up(panels * bytes / kit::ceil_div(product.tokens, Tiles::kTokens), kit::kLineBytes);
      const std::uint8_t* ahead = data + panels * bytes;
      for (std::size_t token = done; token < product.tokens; token += Tiles::kTokens) {
        const std::size_t count = lesser(Tiles::kTokens, product.tokens - token);
        for (const std::uint8_t* end = ahead + share; ahead != end; ahead += kit::kLineBytes)
          __builtin_prefetch(ahead, 0, 2);
        const QuantizedRows rows{x.data + token * x.stride, x.stride, x.blocks};
        const bool is_paired = panels == 2 && count == Tiles::kTokens;
        for (std::size_t p = 0; p < panels; ++p) {
          claim_output(product, panel + p, token, count);
          if (!is_paired) tiles.template multiply<Bits == 8>(unpacked + p * unpacked_bytes, rows, count, sums[p]);
        }
        if constexpr (kPanels == 2) {
          if (is_paired) tiles.multiply_two(unpacked, unpacked + unpacked_bytes, rows, sums);
        }
        for (std::size_t p = 0; p < panels; ++p) finish(product, panel + p, token, count, sums[p]);
      }
    }
  }

  // Prefetches for writing, because the core that last read these cache lines must first invalidate them.
  NOPAL_INLINE static void claim_output(const Product& product, std::size_t panel, std::size_t token,
                                        std::size_t count) {
    const float* y = product.y + token * product.matrix->rows + panel * kit::kPanelRows;
    for (; count > 0; --count, y += product.matrix->rows) __builtin_prefetch(y, 1);
  }

  template <class Panel>
  [[gnu::noinline]] static void unpack(Panel panel, std::size_t blocks, std::uint8_t* target) {
    for (; blocks > 0; --blocks, target += kit::kBlockQuads * kit::kLineBytes) {
      unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
        typename Isa::B quads[kit::kBlockQuads];
        unroll<kit::kBlockQuads>([&](auto q) NOPAL_INLINE_LAMBDA { quads[q] = panel.template quad<q>(part); });
        unroll<kit::kBlockQuads>(
            [&](auto q) NOPAL_INLINE_LAMBDA { store(target + q * kit::kLineBytes + part * sizeof(I), quads[q]); });
      });
      panel.next_block();
    }
  }

  [[gnu::noinline]] static void finish(const Product& whole, std::size_t panel, std::size_t token, std::size_t count,
                                       const std::int32_t* sums) {
    const npl_weight& matrix = *whole.matrix;
    const Output output(whole, panel);
    const std::int32_t stride = whole.levels->stride;
    const std::int32_t base = matrix.bits == 8 ? -std::int32_t{Isa::kWideBias} : whole.levels->base;
    const std::size_t x_stride = whole.x_stride;
    const auto* footers =
        static_cast<const std::byte*>(whole.x) + kit::round_up(matrix.columns, kQuantizedRowAlignment);
    Line scales;
    unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
      scales[part] = load<F>(matrix.row_scales + panel * kit::kPanelRows + part * kLanes);
    });
    for (const std::size_t end = token + count; token < end; ++token, sums += kit::kPanelRows) {
      const auto footer = load<QuantizedRowFooter>(footers + token * x_stride);
      Line line;
      unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
        line[part] =
            V::to_float(load<I>(sums + part * kLanes) * stride + base * footer.sum) * (scales[part] * footer.scale);
      });
      output.put(token, line);
    }
  }

  // Each block of weights is unpacked into registers once for a tile of tokens.
  template <unsigned Bits>
  [[gnu::noinline]] static void multiply_grouped(const Product& product, std::size_t first, std::size_t last) {
    constexpr std::size_t kTile = 32;
    constexpr bool kNarrow = Isa::kNarrowSums && Bits != 8;
    const std::size_t columns = product.matrix->columns, stride = product.x_stride;
    for (std::size_t panel = first; panel < last; ++panel) {
      const auto* data =
          static_cast<const std::uint8_t*>(product.matrix->data) + panel * kit::grouped_panel_bytes(Bits, columns);
      for (std::size_t token = 0; token < product.tokens; token += kTile) {
        const std::size_t count = lesser(kTile, product.tokens - token);
        Line totals[kTile];
        __builtin_memset(totals, 0, count * sizeof(Line));
        PackedPanel<Isa, Bits, Bits == 4> packed(data, *product.levels);
        const auto* scales = reinterpret_cast<const std::uint16_t*>(data + kit::code_panel_bytes(Bits, columns));
        const auto* x = static_cast<const std::byte*>(product.x) + token * stride;
        for (std::size_t column = 0; column < columns; column += kit::kBlockColumns) {
          __builtin_prefetch(scales + kPrefetchBytes / 2);
          unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
            typename Isa::B quads[kit::kBlockQuads];
            unroll<kit::kBlockQuads>([&](auto q) NOPAL_INLINE_LAMBDA { quads[q] = packed.template quad<q>(part); });
            const F scale = Isa::load_halves(scales + part * kLanes);
            for (std::size_t t = 0; t < count; ++t) {
              const auto& block = *reinterpret_cast<const QuantizedBlock*>(x + t * stride);
              I sums = I{} + block.correction * (Bits == 8 ? Isa::kWideBias / QuantizedBlock::kBias : 1);
              [[maybe_unused]] typename Isa::Narrow narrow;
              unroll<kit::kBlockQuads>([&](auto q) NOPAL_INLINE_LAMBDA {
                const auto values = Isa::template activations<q>(block.values);
                if constexpr (kNarrow) {
                  Isa::template dot_narrow<q == 0>(narrow, quads[q], values);
                } else {
                  Isa::template dot<q>(sums, quads[q], values);
                }
              });
              if constexpr (kNarrow) sums = Isa::widen(sums, narrow);
              totals[t][part] = Isa::fma(V::to_float(sums), scale * block.scale, totals[t][part]);
            }
          });
          packed.next_block();
          scales += kit::kPanelRows;
          x += sizeof(QuantizedBlock);
        }
        put_lines(product, panel, token, count, totals);
      }
    }
  }

  [[gnu::noinline]] static void multiply_half(const Product& product, std::size_t panel) {
    for (std::size_t token = 0; token < product.tokens; token += Isa::kTileTokens) {
      with_constant<Isa::kTileTokens>(lesser(Isa::kTileTokens, product.tokens - token),
                                      [&](auto count) NOPAL_INLINE_LAMBDA { half_tile<count>(product, panel, token); });
    }
  }

  template <std::size_t Tokens>
  [[gnu::noinline]] static void half_tile(const Product& product, std::size_t panel, std::size_t token) {
    const std::size_t columns = product.matrix->columns;
    const auto* halves = static_cast<const std::uint16_t*>(product.matrix->data) + panel * columns * kit::kPanelRows;
    const float* x = static_cast<const float*>(product.x) + token * columns;
    Line sums[Tokens] = {};
    for (std::size_t column = 0; column < columns; ++column, halves += kit::kPanelRows) {
      if constexpr (Tokens < Isa::kTileTokens) __builtin_prefetch(halves + kPrefetchBytes / 2);
      Line weights;
      unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA { weights[part] = Isa::load_halves(halves + part * kLanes); });
      unroll<Tokens>([&](auto t) NOPAL_INLINE_LAMBDA {
        const F value = V::splat(x[t * columns + column]);
        unroll<kParts>([&](auto part)
                           NOPAL_INLINE_LAMBDA { sums[t][part] = Isa::fma(weights[part], value, sums[t][part]); });
      });
    }
    Line lines[Tokens];  // a copy, so that the sums stay in registers until here
    unroll<Tokens * kParts>([&](auto i)
                                NOPAL_INLINE_LAMBDA { lines[i / kParts][i % kParts] = sums[i / kParts][i % kParts]; });
    put_lines(product, panel, token, Tokens, lines);
  }

  [[gnu::noinline]] static void put_lines(const Product& product, std::size_t panel, std::size_t token,
                                          std::size_t count, const Line* lines) {
    const Output output(product, panel);
    for (std::size_t t = 0; t < count; ++t) output.put(token + t, lines[t]);
  }

  // One panel's columns of y. The last panel may have fewer than 16.
  struct Output {
    NOPAL_INLINE Output(const Product& product, std::size_t panel)
        : width(product.matrix->rows),
          count(lesser(kit::kPanelRows, width - panel * kit::kPanelRows)),
          y(product.y + panel * kit::kPanelRows),
          bias(product.bias == nullptr ? nullptr : product.bias + panel * kit::kPanelRows) {}

    NOPAL_INLINE void put(std::size_t token, const Line& line) const {
      float* target = y + token * width;
      if (count == kit::kPanelRows) [[likely]] {
        unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
          store(target + part * kLanes, bias == nullptr ? line[part] : line[part] + load<F>(bias + part * kLanes));
        });
        return;
      }
      float values[kit::kPanelRows];
      unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA { store(values + part * kLanes, line[part]); });
      V::each(count, [&](auto at)
                         NOPAL_INLINE_LAMBDA { at.put(target, bias == nullptr ? at(values) : at(values) + at(bias)); });
    }

    std::size_t width;
    std::size_t count;
    float* y;
    const float* bias;
  };
};

}  // namespace nopal::cpu
