// The gated delta rule, for a chunk of tokens of one head.
//
// The columns of a head's matrix are independent, so each panel of 16 stays in the L1 cache for the whole chunk. One
// pass over it applies the last token's update and reads it with this token's key and query. The arithmetic is that of
// single steps, so the result does not depend on where a chunk begins.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace nopal::cpu {

template <class Isa>
struct DeltaKernels {
  using V = Vectors<Isa>;
  using F = typename Isa::F;
  static constexpr std::size_t kLanes = Isa::kLanes, kParts = V::kPerLine, kLine = kit::kPanelRows;

  static void update(const float* source, const float* record, std::size_t key_width, std::size_t value_width,
                     float* target) {
    for (std::size_t column = 0; column < value_width; column += kLine) {
      pass(source + column * key_width, record, key_width, value_width, column, target + column * key_width,
           [](std::size_t, auto, F) NOPAL_INLINE_LAMBDA {});
    }
  }

  static void chunk(const DeltaChunk& c) {
    const std::size_t keys = c.key_width, values = c.value_width;
    alignas(kit::kLineBytes) float queries[NPL_MAX_UNDO][kMaxDeltaKeyWidth], panel[kMaxDeltaKeyWidth * kLine];
    float overlaps[NPL_MAX_UNDO];  // of each query with its key
    for (std::size_t t = 0; t < c.tokens; ++t) {
      float* key = c.records + t * c.record_stride;
      normalize(c.keys + t * c.x_stride, 1, keys, key);
      normalize(c.queries + t * c.x_stride, static_cast<float>(keys), keys, queries[t]);
      overlaps[t] = dot(key, queries[t], keys);
    }
    for (std::size_t column = 0; column < values; column += kLine) {
      const float *source = c.source + column * keys, *pending = c.pending;
      for (std::size_t t = 0; t < c.tokens; ++t) {
        float *record = c.records + t * c.record_stride,
              *target = c.is_last && t > 0 ? panel : c.target + column * keys;
        const float* query = queries[t];
        F by_key[kParts] = {}, by_query[kParts] = {};
        pass(source, pending, keys, values, column, target,
             [&](std::size_t i, auto part, F entries) NOPAL_INLINE_LAMBDA {
               by_key[part] = Isa::fma(entries, V::splat(record[i]), by_key[part]);
               by_query[part] = Isa::fma(entries, V::splat(query[i]), by_query[part]);
             });
        const float decay = 1 - record[keys + values];
        unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
          const std::size_t at = column + part * kLanes;
          const F update = (load<F>(c.values + t * c.x_stride + at) - by_key[part] * decay) * c.strengths[t];
          store(record + keys + at, update);
          store(c.y + t * c.y_stride + at, Isa::fma(update, V::splat(overlaps[t]), by_query[part] * decay));
        });
        source = target;
        pending = record;
      }
    }
  }

 private:
  NOPAL_INLINE static float dot(const float* a, const float* b, std::size_t width) {
    F sums{};
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { sums = Isa::fma(at(a), at(b), sums); });
    return V::sums(sums)[0];
  }

  // To a norm of 1 / sqrt(divisor).
  NOPAL_INLINE static void normalize(const float* x, float divisor, std::size_t width, float* y) {
    const float factor = 1 / __builtin_sqrtf((dot(x, x, width) + 1e-6F) * divisor);
    V::each(width, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(y, at(x) * factor); });
  }

  // Applies a record to the panel at `column`, and shows each new vector to visit(row, part, entries).
  template <class Visit>
  NOPAL_INLINE static void pass(const float* source, const float* record, std::size_t keys, std::size_t values,
                                std::size_t column, float* target, Visit visit) {
    const F decay = V::splat(1 - record[keys + values]);
    F update[kParts];
    unroll<kParts>([&](auto part)
                       NOPAL_INLINE_LAMBDA { update[part] = load<F>(record + keys + column + part * kLanes); });
    for (std::size_t i = 0; i < keys; ++i, source += kLine, target += kLine) {
      const F key = V::splat(record[i]);
      F entries[kParts];
      unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
        entries[part] = Isa::fma(key, update[part], load<F>(source + part * kLanes) * decay);
        visit(i, part, entries[part]);
      });
      unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA { store(target + part * kLanes, entries[part]); });
    }
  }
};

}  // namespace nopal::cpu
