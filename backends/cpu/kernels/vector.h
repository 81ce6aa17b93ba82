// Vector helpers for the kernels, which are written once, as templates over an instruction set `Isa`.
//
// Each tier compiles them in a file of its own, with its own flags. So that the linker never gives one tier's code to
// another, all that is here is a template over Isa or always inlined, and the standard library's functions are avoided.
//
// An Isa has vector types F (floats), I (int32) and B (bytes) of kLanes * 4 bytes, and the few operations that the
// compilers' vector extensions lack; backends/x86/avx2.h explains each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include "backends/cpu/kernels.h"
#include "plugin-api/kit/layout.h"

#define NOPAL_INLINE_LAMBDA __attribute__((always_inline))

namespace nopal::cpu {

constexpr float kMinusInfinity = -__builtin_inff();

template <class T>
NOPAL_INLINE constexpr T lesser(T a, T b) {
  return a < b ? a : b;
}
template <class T>
NOPAL_INLINE constexpr T greater(T a, T b) {
  return a > b ? a : b;
}

template <class Vector>
NOPAL_INLINE Vector load(const void* source) {
  Vector vector;
  __builtin_memcpy(&vector, source, sizeof vector);
  return vector;
}

template <class Vector>
NOPAL_INLINE void store(void* target, Vector vector) {
  __builtin_memcpy(target, &vector, sizeof vector);
}

// Calls body(i) for each i below Count, as a compile-time constant.
template <std::size_t Count, class Body>
NOPAL_INLINE void unroll(Body body) {
  [&]<std::size_t... Index>(std::index_sequence<Index...>) NOPAL_INLINE_LAMBDA {
    (body(std::integral_constant<std::size_t, Index>()), ...);
  }(std::make_index_sequence<Count>());
}

// Calls body(count), with a count from 1 to Most as a compile-time constant.
template <std::size_t Most, class Body>
NOPAL_INLINE void with_constant(std::size_t count, Body body) {
  unroll<Most>([&](auto i) NOPAL_INLINE_LAMBDA {
    if (count == i + 1) body(std::integral_constant<std::size_t, i + 1>());
  });
}

template <class Isa>
struct Vectors {
  using F = typename Isa::F;
  using I = typename Isa::I;
  static constexpr std::size_t kLanes = Isa::kLanes;
  // Vectors in a line: 16 floats, or 64 bytes.
  static constexpr std::size_t kPerLine = kit::kPanelRows / kLanes;

  NOPAL_INLINE static F splat(float value) { return value - F{}; }
  NOPAL_INLINE static F abs(F x) { return reinterpret_cast<F>(reinterpret_cast<I>(x) & 0x7fffffff); }
  NOPAL_INLINE static F to_float(I x) { return __builtin_convertvector(x, F); }

  NOPAL_INLINE static I lane_numbers() {
    return []<int... Lane>(std::integer_sequence<int, Lane...>)
               NOPAL_INLINE_LAMBDA { return I{Lane...}; }(std::make_integer_sequence<int, kLanes>());
  }

  // Lane i gets lane i ^ Gap.
  template <int Gap, class Vector>
  NOPAL_INLINE static Vector swap(Vector x) {
    return [&]<int... Lane>(std::integer_sequence<int, Lane...>) NOPAL_INLINE_LAMBDA {
      return __builtin_shufflevector(x, x, (Lane ^ Gap)...);
    }(std::make_integer_sequence<int, kLanes>());
  }

  // Combines, into each of them, the lanes whose numbers differ only in bits from Gap up.
  template <int Gap = 1, class Vector, class Combine>
  NOPAL_INLINE static Vector fold(Vector x, Combine combine) {
    if constexpr (Gap >= kLanes) {
      return x;
    } else {
      x = fold<Gap * 2>(x, combine);
      return combine(x, swap<Gap>(x));
    }
  }

  template <int Gap = 1, class Vector>
  NOPAL_INLINE static Vector sums(Vector x) {
    return fold<Gap>(x, [](Vector a, Vector b) NOPAL_INLINE_LAMBDA { return a + b; });
  }
  NOPAL_INLINE static float largest(F x) {
    return fold(x, [](F a, F b) NOPAL_INLINE_LAMBDA { return Isa::max(a, b); })[0];
  }

  // The constant term comes first.
  template <class... Higher>
  NOPAL_INLINE static F polynomial(F x, float constant, Higher... higher) {
    if constexpr (sizeof...(higher) == 0) {
      return splat(constant);
    } else {
      return Isa::fma(polynomial(x, higher...), x, splat(constant));
    }
  }

  // For x up to 88, good to 2e-7. Below -87 the result is as good as zero.
  NOPAL_INLINE static F exp(F x) {
    x = Isa::max(splat(-87.0F), x);
    const I power = Isa::round(x * 1.44269504F);
    const F whole = to_float(power);
    const F r = Isa::fma(whole, splat(-1.42860677e-6F), Isa::fma(whole, splat(-0.693145752F), x));
    const F series = polynomial(r, 1.0F, 1.0F, 0.5F, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720);
    return series * reinterpret_cast<F>((power + 127) << 23);
  }

  // The floats of a row from `index` on: a whole vector, or what is left, padded with zeros.
  template <bool Whole>
  struct Cursor {
    std::size_t index;
    std::size_t count;

    NOPAL_INLINE F operator()(const float* row) const {
      if constexpr (Whole) return load<F>(row + index);
      F vector{};
      __builtin_memcpy(&vector, row + index, count * sizeof(float));
      return vector;
    }
    NOPAL_INLINE void put(float* row, F vector) const {
      __builtin_memcpy(row + index, &vector, (Whole ? kLanes : count) * sizeof(float));
    }
  };

  template <class Body>
  NOPAL_INLINE static void each(std::size_t width, Body body) {
    std::size_t index = 0;
    for (; index + kLanes <= width; index += kLanes) body(Cursor<true>{index, kLanes});
    if (index < width) body(Cursor<false>{index, width - index});
  }

  NOPAL_INLINE static float largest_magnitude(const float* x, std::size_t width) {
    F most{};
    each(width, [&](auto at) NOPAL_INLINE_LAMBDA { most = Isa::max(most, abs(at(x))); });
    return largest(most);
  }

  // 0 where the quotient would not be finite, so that a row of zeros rounds to zeros.
  NOPAL_INLINE static float inverse(float scale) { return scale > 1e-37F ? 1 / scale : 0; }
};

}  // namespace nopal::cpu
