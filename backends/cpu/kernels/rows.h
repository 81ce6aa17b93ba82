// Kernels that take one row to another.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace nopal::cpu {

template <class Isa>
struct RowKernels {
  using V = Vectors<Isa>;
  using F = typename Isa::F;
  using I = typename Isa::I;
  static constexpr std::size_t kLanes = Isa::kLanes;

  static void rms_norm(const float* x, const float* gain, float epsilon, std::size_t width, float* y) {
    const float factor = inverse_rms(x, epsilon, width);
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, at(x) * factor * at(gain)); });
  }

  static void layer_norm(const float* x, const float* gain, const float* bias, float epsilon, std::size_t width,
                         float* y) {
    const float mean = mean_of(x, width, [](F value, F sum) NOPAL_INLINE_LAMBDA { return value + sum; });
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, at(x) - mean); });
    const float factor = inverse_rms(y, epsilon, width);
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, Isa::fma(at(y) * factor, at(gain), at(bias))); });
  }

  static void multiply_add(const float* a, const float* b, const float* c, std::size_t width, float* y) {
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA {
      at.put(y, c == nullptr ? at(a) * at(b) : Isa::fma(at(a), at(b), at(c)));
    });
  }

  static void rope(const float* x, const float* rope_table, std::size_t pairs, std::size_t width, float* y) {
    for (const float* end = x + width; x != end; x += 2 * pairs, y += 2 * pairs) {
      V::each(pairs, [&](auto at) NOPAL_INLINE_LAMBDA {
        const F a = at(x), b = at(x + pairs), cos = at(rope_table), sin = at(rope_table + pairs);
        at.put(y, Isa::fma(a, cos, -(b * sin)));
        at.put(y + pairs, Isa::fma(a, sin, b * cos));
      });
    }
  }

  static void add(const float* a, const float* b, std::size_t width, float* y) {
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, at(a) + at(b)); });
  }

  static void scale(const float* x, float factor, std::size_t width, float* y) {
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, at(x) * factor); });
  }

  static void clamp(const float* x, float low, float high, std::size_t width, float* y) {
    V::each(width, [&](auto at)
                       NOPAL_INLINE_LAMBDA { at.put(y, -Isa::max(V::splat(-high), -Isa::max(V::splat(low), at(x)))); });
  }

  static void add_scaled(const float* x, float factor, std::size_t width, float* y) {
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, Isa::fma(at(x), V::splat(factor), at(y))); });
  }

  static void activation(std::uint32_t function, const float* a, const float* b, std::size_t width, float* y) {
    const auto apply = [&](auto transform) NOPAL_INLINE_LAMBDA {
      V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA {
        const F value = transform(at(a));
        at.put(y, b == nullptr ? value : value * at(b));
      });
    };
    const auto gate = [](F x, F logit)
                          NOPAL_INLINE_LAMBDA { return x / (1.0F + V::exp(-Isa::max(V::splat(-87.0F), logit))); };
    switch (function) {
      case NPL_SILU: return apply([&](F x) NOPAL_INLINE_LAMBDA { return gate(x, x); });
      case NPL_GELU_TANH:
        return apply([&](F x) NOPAL_INLINE_LAMBDA {
          return gate(x, x * Isa::fma(x * x, V::splat(0.0713548163F), V::splat(1.59576912F)));
        });
      case NPL_GELU: return apply([](F x) NOPAL_INLINE_LAMBDA { return gelu(x); });
      case NPL_RELU: return apply([](F x) NOPAL_INLINE_LAMBDA { return Isa::max(F{}, x); });
      case NPL_SIGMOID: return apply([&](F x) NOPAL_INLINE_LAMBDA { return gate(V::splat(1), x); });
      case NPL_TANH: return apply([&](F x) NOPAL_INLINE_LAMBDA { return gate(V::splat(2), x + x) - 1.0F; });
      default: return apply([](F x) NOPAL_INLINE_LAMBDA { return x; });
    }
  }

  // One scale for the row. A tier with 16-bit sums adds 16 products before widening: two of every four columns, over
  // a block. That is exact if those activations' positive parts, and likewise their negative parts, total at most
  // 32767 / kMaxOffset = 520. The scale sees to it, leaving 8 for rounding. On a rotated row, which is nearly
  // Gaussian, it seldom has to grow, and then by a few percent.
  static void quantize_row(const float* x, std::size_t width, std::int8_t* y) {
    constexpr std::size_t kBlock = kit::kBlockColumns;
    constexpr float kMaxPartialSum = 511.5F;
    const std::size_t whole = width / kBlock * kBlock, padded = kit::round_up(width, kQuantizedRowAlignment);
    float tail[kBlock] = {};
    if (whole < width) __builtin_memcpy(tail, x + whole, (width - whole) * sizeof(float));

    F most{}, most_partial{}, everything{};
    for (std::size_t first = 0; first < width; first += kBlock) {
      const float* block = first < whole ? x + first : tail;
      F magnitudes{}, values{}, block_most{};
      unroll<kBlock / kLanes>([&](auto i) NOPAL_INLINE_LAMBDA {
        const F value = load<F>(block + i * kLanes);
        block_most = i == 0 ? V::abs(value) : Isa::max(block_most, V::abs(value));
        magnitudes = i == 0 ? V::abs(value) : magnitudes + V::abs(value);
        values = i == 0 ? value : values + value;
      });
      most = Isa::max(most, block_most);
      everything += magnitudes;
      if constexpr (Isa::kNarrowSums) {
        const auto by_lane = [](F v) NOPAL_INLINE_LAMBDA { return V::template sums<4>(v + V::template swap<1>(v)); };
        most_partial = Isa::max(most_partial, by_lane(magnitudes) + V::abs(by_lane(values)));  // twice the larger part
      }
    }
    // A vector maximum may drop a NaN, and int8 cannot hold one, so the NaN is carried in the scale.
    const float zero_or_nan = 0 * V::sums(everything)[0];
    const float scale = greater(V::largest(most) / 127, V::largest(most_partial) / (2 * kMaxPartialSum)) + zero_or_nan;
    if (__builtin_isnan(scale)) {  // which alone makes the product NaN, and the rounded values would overflow their sum
      __builtin_memset(y, 0, padded);
      return store(y + padded, QuantizedRowFooter{scale, 0});
    }

    const float factor = V::inverse(scale);
    I sums{};
    std::size_t first = 0;
    for (; first < width; first += kBlock) {
      const float* block = first < whole ? x + first : tail;
      unroll<kBlock / kLanes>([&](auto i) NOPAL_INLINE_LAMBDA {
        const I rounded = Isa::round(load<F>(block + i * kLanes) * factor);
        Isa::store_int8(y + first + i * kLanes, rounded);
        sums += rounded;
      });
    }
    if (first < padded) __builtin_memset(y + first, 0, kBlock);
    store(y + padded, QuantizedRowFooter{scale, V::sums(sums)[0]});
  }

  static void quantize_blocks(const float* x, std::size_t width, QuantizedBlock* y) {
    constexpr std::size_t kBlock = kit::kBlockColumns, kVectors = kBlock / kLanes;
    for (std::size_t first = 0; first < width; first += kBlock, ++y) {
      F values[kVectors] = {}, most{}, everything{};
      if (first + kBlock <= width) {
        __builtin_memcpy(values, x + first, sizeof values);
      } else {
        __builtin_memcpy(values, x + first, (width - first) * sizeof(float));
      }
      unroll<kVectors>([&](auto i) NOPAL_INLINE_LAMBDA {
        most = Isa::max(most, V::abs(values[i]));
        everything += values[i];
      });
      // As above, a NaN is carried in the scale.
      *y = {{}, V::largest(most) / 127 + 0 * V::sums(everything)[0], 0};
      if (__builtin_isnan(y->scale)) continue;
      const float factor = V::inverse(y->scale);
      I sums{};
      unroll<kVectors>([&](auto i) NOPAL_INLINE_LAMBDA {
        const I rounded = Isa::round(values[i] * factor);
        Isa::store_int8(y->values + i * kLanes, rounded);
        sums += rounded;
      });
      y->correction = -QuantizedBlock::kBias * V::sums(sums)[0];
    }
  }

 private:
  template <class Add>
  NOPAL_INLINE static float mean_of(const float* x, std::size_t width, Add add) {
    F sums[4] = {};  // taken in turn, to hide the latency of the sum
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA {
      const F oldest = add(at(x), sums[0]);
      unroll<3>([&](auto i) NOPAL_INLINE_LAMBDA { sums[i] = sums[i + 1]; });
      sums[3] = oldest;
    });
    return V::sums((sums[0] + sums[1]) + (sums[2] + sums[3]))[0] / static_cast<float>(width);
  }

  NOPAL_INLINE static float inverse_rms(const float* x, float epsilon, std::size_t width) {
    const auto add_square = [](F value, F sum) NOPAL_INLINE_LAMBDA { return Isa::fma(value, value, sum); };
    return 1 / __builtin_sqrtf(mean_of(x, width, add_square) + epsilon);
  }

  // Abramowitz and Stegun 7.1.28 gives erfc, to 3e-7, as a polynomial to the power -16. These coefficients also hold
  // GELU's factors sqrt(2) and 2.
  NOPAL_INLINE static F gelu(F x) {
    const F size = V::abs(x);
    F root = V::polynomial(size, 1.04427378F, 0.052075163F, 0.0220769985F, 0.00342273924F, 3.9686137e-05F,
                           5.1055209e-05F, 5.62129966e-06F);
    unroll<4>([&](auto) NOPAL_INLINE_LAMBDA { root *= root; });
    return Isa::max(F{}, x) - size / root;
  }
};

}  // namespace nopal::cpu
