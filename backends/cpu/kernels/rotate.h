// The rotation: a fast Hadamard transform in each block, then a small matrix across the blocks.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace nopal::cpu {

template <class Isa>
struct RotateKernel {
  using V = Vectors<Isa>;
  using F = typename Isa::F;
  static constexpr std::size_t kLanes = Isa::kLanes;
  static constexpr std::size_t kMaxRadixBits = 3;

  static void rotate(const Rotation& rotation, const float* x, float* workspace, float* y) {
    const std::size_t width = rotation.blocks * rotation.order, vectors = rotation.order / kLanes;
    const std::size_t stages = __builtin_ctzl(vectors), first_stages = lesser(stages, kMaxRadixBits);
    with_constant<kMaxRadixBits + 1>(first_stages + 1, [&](auto n) NOPAL_INLINE_LAMBDA {
      first_pass<std::size_t{1} << (n - 1)>(rotation, x, workspace);
    });
    for (std::size_t done = first_stages; done < stages; done += kMaxRadixBits) {
      with_constant<kMaxRadixBits>(lesser(stages - done, kMaxRadixBits), [&](auto n) NOPAL_INLINE_LAMBDA {
        later_pass<std::size_t{1} << n>(workspace, width, kLanes << done);
      });
    }
    if (vectors >= 8) {
      mix<8>(rotation, workspace, y);
    } else {
      mix<1>(rotation, workspace, y);
    }
  }

 private:
  template <int Gap = 1>
  NOPAL_INLINE static F within_vector(F x) {
    if constexpr (Gap >= kLanes) {
      return x;
    } else {
      const F signs = (V::lane_numbers() & Gap) == 0 ? V::splat(1.0F) : V::splat(-1.0F);
      return within_vector<Gap * 2>(Isa::fma(x, signs, V::template swap<Gap>(x)));
    }
  }

  template <std::size_t Radix, std::size_t Gap = 1>
  NOPAL_INLINE static void across_vectors(F (&x)[Radix]) {
    if constexpr (Gap < Radix) {
      unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA {
        if constexpr ((i & Gap) == 0) {
          const F sum = x[i] + x[i + Gap];
          x[i + Gap] = x[i] - x[i + Gap];
          x[i] = sum;
        }
      });
      across_vectors<Radix, Gap * 2>(x);
    }
  }

  template <std::size_t Radix>
  static void first_pass(const Rotation& rotation, const float* x, float* y) {
    const std::size_t width = rotation.blocks * rotation.order;
    const float* scales = rotation.transposed ? nullptr : rotation.scales;
    for (std::size_t first = 0; first < width; first += Radix * kLanes) {
      F group[Radix];
      unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA { group[i] = load<F>(x + first + i * kLanes); });
      if (scales != nullptr) {
        unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA { group[i] *= load<F>(scales + first + i * kLanes); });
      }
      unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA { group[i] = within_vector(group[i]); });
      across_vectors(group);
      unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA { store(y + first + i * kLanes, group[i]); });
    }
  }

  template <std::size_t Radix>
  static void later_pass(float* x, std::size_t width, std::size_t gap) {
    for (float* block = x; block != x + width; block += Radix * gap) {
      for (float* at = block; at != block + gap; at += kLanes) {
        F group[Radix];
        unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA { group[i] = load<F>(at + i * gap); });
        across_vectors(group);
        unroll<Radix>([&](auto i) NOPAL_INLINE_LAMBDA { store(at + i * gap, group[i]); });
      }
    }
  }

  template <std::size_t Count>
  static void mix(const Rotation rotation, const float* x, float* y) {
    const std::size_t m = rotation.blocks, order = rotation.order;
    const std::size_t row_step = rotation.transposed ? 1 : m, column_step = rotation.transposed ? m : 1;
    const float norm = 1 / __builtin_sqrtf(static_cast<float>(order));
    for (std::size_t first = 0; first < order; first += Count * kLanes) {
      for (std::size_t row = 0; row < m; ++row) {
        F sums[Count] = {};
        for (std::size_t column = 0; column < m; ++column) {
          const F entry = V::splat(rotation.mix[row * row_step + column * column_step]);
          const float* source = x + column * order + first;
          unroll<Count>([&](auto i)
                            NOPAL_INLINE_LAMBDA { sums[i] = Isa::fma(entry, load<F>(source + i * kLanes), sums[i]); });
        }
        const std::size_t at = row * order + first;
        if (rotation.transposed) {
          unroll<Count>([&](auto i) NOPAL_INLINE_LAMBDA { sums[i] *= load<F>(rotation.scales + at + i * kLanes); });
        }
        unroll<Count>([&](auto i) NOPAL_INLINE_LAMBDA { store(y + at + i * kLanes, sums[i] * norm); });
      }
    }
  }
};

}  // namespace nopal::cpu
