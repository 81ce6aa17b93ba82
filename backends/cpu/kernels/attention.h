// Attention of a few queries over one chunk of positions, and the writing of keys and values.
//
// With an int8 cache, queries and probabilities are rounded to 16 bits, which loses nothing that matters and is no
// slower on AVX2 than 8 bits would be. Positions that a query does not see contribute exact zeros.
#pragma once

#include "backends/cpu/kernels/vector.h"

namespace nopal::cpu {

template <class Isa>
struct AttentionKernels {
  using V = Vectors<Isa>;
  using F = typename Isa::F;
  using I = typename Isa::I;
  static constexpr std::size_t kLanes = Isa::kLanes, kParts = V::kPerLine;
  static constexpr std::size_t kPage = kit::kPagePositions, kLine = kit::kPanelRows;

  static void store_kv(const npl_state& state, const npl_state_memory& memory, std::size_t position, const float* keys,
                       const float* values) {
    const std::size_t width = state.width, slot = position % kPage;
    for (std::size_t head = 0; head < state.heads; ++head, keys += width, values += width) {
      std::byte* bytes = kit::head_block(state, memory, head, position);
      if (state.type == NPL_F16) {
        const kit::HalfBlock block(bytes, width);
        for (std::size_t d = 0; d < width; d += kLanes) {
          Isa::store_halves(block.keys + slot * width + d, load<F>(keys + d));
          Isa::store_halves(block.values + slot * width + d, load<F>(values + d));
        }
        continue;
      }
      const kit::Int8Block block(bytes, width);
      std::int8_t row[kMaxHeadWidth];
      block.key_scales[slot] = round_head(keys, width, row);
      for (std::size_t d = 0; d < width; d += 4) __builtin_memcpy(block.keys + d * kPage + slot * 4, row + d, 4);
      block.value_scales[slot] = round_head(values, width, row);
      std::int8_t* target = block.values + slot / 4 * 4 * width + slot % 4;
      for (std::size_t d = 0; d < width; d += kLine) {
        unroll<kLine>([&](auto i) NOPAL_INLINE_LAMBDA { target[(d + i) * 4] = row[d + i]; });
      }
    }
  }

  static void attend(const Chunk& chunk, const Query* queries, std::size_t count) {
    for (std::size_t first = 0; first < count; first += Isa::kTileQueries) {
      with_constant<Isa::kTileQueries>(lesser(count - first, Isa::kTileQueries), [&](auto n) NOPAL_INLINE_LAMBDA {
        if (chunk.state->type == NPL_I8) {
          attend_int8<n>(chunk, queries + first);
        } else {
          attend_half<n>(chunk, queries + first);
        }
      });
    }
  }

  static void merge(PartialSoftmax& softmax, float* sum, const PartialSoftmax& later, const float* later_sum,
                    std::size_t width) {
    const float largest = greater(softmax.largest, later.largest);
    const F earlier_weight = V::exp(V::splat(softmax.largest - largest)),
            later_weight = V::exp(V::splat(later.largest - largest));
    softmax = {largest, softmax.total * earlier_weight[0] + later.total * later_weight[0]};
    for (std::size_t d = 0; d < width; d += kLanes) {
      store(sum + d, Isa::fma(load<F>(sum + d), earlier_weight, load<F>(later_sum + d) * later_weight));
    }
  }

  static void normalize(const PartialSoftmax& softmax, float* scores, std::size_t count) {
    const float largest = softmax.largest, factor = 1 / softmax.total;
    V::each(count, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(scores, V::exp(at(scores) - largest) * factor); });
  }

 private:
  // Positions, counted from the chunk's first.
  struct Range {
    std::size_t begin;
    std::size_t end;
  };

  template <std::size_t Count>
  NOPAL_INLINE static Range seen_by_any(const Chunk& chunk, const Query* queries) {
    std::size_t begin = queries[0].begin, end = queries[0].end;
    for (std::size_t q = 1; q < Count; ++q) {
      begin = lesser<std::size_t>(begin, queries[q].begin);
      end = greater<std::size_t>(end, queries[q].end);
    }
    return {begin - chunk.first_position, end - chunk.first_position};
  }

  NOPAL_INLINE static Range in_whole_lines(Range range) {
    return {range.begin / kLine * kLine, kit::round_up(range.end, kLine)};
  }

  NOPAL_INLINE static float round_head(const float* x, std::size_t width, std::int8_t* y) {
    const float scale = V::largest_magnitude(x, width) / 127, factor = V::inverse(scale);
    for (std::size_t d = 0; d < width; d += kLanes) Isa::store_int8(y + d, Isa::round(load<F>(x + d) * factor));
    return scale;
  }

  NOPAL_INLINE static float round_operand(const float* x, Range range, float largest, std::int16_t* y) {
    const float scale = largest / kMaxOperand, factor = V::inverse(scale);
    for (std::size_t i = range.begin; i < range.end; i += kLanes)
      Isa::store_operand(y + i, Isa::round(load<F>(x + i) * factor));
    return scale;
  }

  static void add_biases(const Chunk& chunk, const Query& query, float* scores) {
    // Counted from the chunk's first position: where the first bias belongs, and the run that has one of its own.
    const auto origin = static_cast<std::ptrdiff_t>(query.position - chunk.reach - chunk.first_position);
    const auto count = static_cast<std::ptrdiff_t>(2 * chunk.reach + 1);
    const auto begin = static_cast<std::ptrdiff_t>(query.begin - chunk.first_position);
    const auto end = static_cast<std::ptrdiff_t>(query.end - chunk.first_position);
    const std::ptrdiff_t near = lesser(greater(origin, begin), end), far = lesser(greater(origin + count, begin), end);
    const auto add = [&](std::ptrdiff_t from, std::ptrdiff_t to, auto bias) NOPAL_INLINE_LAMBDA {
      V::each(to - from, [&](auto at) NOPAL_INLINE_LAMBDA { at.put(scores + from, at(scores + from) + bias(at)); });
    };
    add(begin, near, [&](auto) NOPAL_INLINE_LAMBDA { return query.biases[0]; });
    add(near, far, [&](auto at) NOPAL_INLINE_LAMBDA { return at(query.biases + (near - origin)); });
    add(far, end, [&](auto) NOPAL_INLINE_LAMBDA { return query.biases[count - 1]; });
  }

  // Turns scores into exp(score - largest) * weights, or 0 where the query does not see. Returns the largest of them.
  [[gnu::noinline]] static float softmax(const Chunk& chunk, const Query& query, Range lines, float* weights,
                                         float* scores) {
    const auto begin = static_cast<std::int32_t>(query.begin - chunk.first_position);
    const auto end = static_cast<std::int32_t>(query.end - chunk.first_position);
    if (query.biases != nullptr) add_biases(chunk, query, scores);
    for (std::int32_t p = begin; chunk.cap != 0 && p < end; ++p)
      scores[p] = chunk.cap * __builtin_tanhf(scores[p] / chunk.cap);
    if (query.scores != nullptr && query.begin < chunk.tapped) {
      __builtin_memcpy(query.scores + query.begin, scores + begin,
                       (lesser<std::size_t>(query.end, chunk.tapped) - query.begin) * sizeof(float));
    }
    const auto where_seen = [&](std::size_t p, F value, float otherwise) NOPAL_INLINE_LAMBDA {
      const auto first = static_cast<std::int32_t>(p);
      if (first >= begin && first + static_cast<std::int32_t>(kLanes) <= end) [[likely]]
        return value;
      const I positions = V::lane_numbers() + first;
      return ((positions >= begin) & (positions < end)) != 0 ? value : V::splat(otherwise);
    };
    F most = V::splat(kMinusInfinity);
    for (std::size_t p = lines.begin; p < lines.end; p += kLanes)
      most = Isa::max(most, where_seen(p, load<F>(scores + p), kMinusInfinity));
    const float largest = V::largest(most);

    F total{}, most_weighted{};
    for (std::size_t p = lines.begin; p < lines.end; p += kLanes) {
      const F share = V::exp(load<F>(scores + p) - largest);
      const F weighted = where_seen(p, weights == nullptr ? share : share * load<F>(weights + p), 0);
      total += where_seen(p, share, 0);
      most_weighted = Isa::max(most_weighted, weighted);
      store(scores + p, weighted);
    }
    *query.softmax = {largest, V::sums(total)[0]};
    return V::largest(most_weighted);
  }

  // Adds operands[query][k] * matrix[k / 4][16][k % 4] to the sums, and prefetches as many lines at `ahead`.
  template <std::size_t Count, std::size_t Length>
  NOPAL_INLINE static void accumulate(typename Isa::LineSums (&sums)[Count],
                                      const std::int16_t (&operands)[Count][Length], Range range,
                                      const std::int8_t* matrix, std::size_t stride, const std::int8_t* ahead) {
    for (std::size_t k = range.begin; k < range.end; k += 4, matrix += stride, ahead += kit::kLineBytes) {
      __builtin_prefetch(ahead, 0, 2);
      const auto line = Isa::load_line(matrix);
      unroll<Count>([&](auto q) NOPAL_INLINE_LAMBDA { Isa::dot_line(sums[q], line, &operands[q][k]); });
    }
  }

  template <std::size_t Count>
  [[gnu::noinline]] static void attend_int8(const Chunk& chunk, const Query* queries) {
    const std::size_t width = chunk.state->width;
    const Range lines = in_whole_lines(seen_by_any<Count>(chunk, queries));
    const auto block_at = [&](std::size_t p) NOPAL_INLINE_LAMBDA {
      return kit::Int8Block(kit::head_block(*chunk.state, *chunk.memory, chunk.head, chunk.first_position + p), width);
    };
    for (std::size_t p = lines.begin; chunk.cold && p < lines.end; p += kLine) {
      const kit::Int8Block block = block_at(p);
      for (std::size_t d = 0; d < width; d += 4) __builtin_prefetch(block.keys + d * kPage + p % kPage * 4, 0, 2);
      __builtin_prefetch(block.key_scales + p % kPage, 0, 2);
      __builtin_prefetch(block.value_scales + p % kPage, 0, 2);
    }
    alignas(kit::kLineBytes) std::int16_t operands[Count][kMaxHeadWidth];
    alignas(kit::kLineBytes) float scores[Count][kChunkPositions], value_scales[kChunkPositions];
    float factors[Count];
    for (std::size_t q = 0; q < Count; ++q) {
      const float* values = queries[q].values;
      factors[q] = chunk.scale * round_operand(values, {0, width}, V::largest_magnitude(values, width), operands[q]);
    }

    // Prefetches the values while the keys are in use, and the next chunk's keys while the values are.
    const std::int8_t *page_values[kChunkPositions / kPage], *next_keys[kChunkPositions / kPage];
    for (std::size_t p = lines.begin; p < lines.end;) {
      const kit::Int8Block block = block_at(p), next = block_at(p + kChunkPositions);
      page_values[p / kPage] = block.values;
      next_keys[p / kPage] = next.keys;
      for (const std::size_t end = lesser(lines.end, (p / kPage + 1) * kPage); p < end; p += kLine) {
        const std::size_t slot = p % kPage;
        __builtin_prefetch(next.key_scales + slot, 0, 2);
        __builtin_prefetch(next.value_scales + slot, 0, 2);
        typename Isa::LineSums sums[Count] = {};
        accumulate(sums, operands, {0, width}, block.keys + slot * 4, kPage * 4, block.values + slot * width);
        unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
          const F key_scales = load<F>(block.key_scales + slot + part * kLanes);
          store(value_scales + p + part * kLanes, load<F>(block.value_scales + slot + part * kLanes));
          unroll<Count>([&](auto q) NOPAL_INLINE_LAMBDA {
            store(scores[q] + p + part * kLanes, V::to_float(Isa::total(sums[q], part)) * (key_scales * factors[q]));
          });
        });
      }
    }

    for (std::size_t q = 0; q < Count; ++q) {
      factors[q] =
          round_operand(scores[q], lines, softmax(chunk, queries[q], lines, value_scales, scores[q]), operands[q]);
    }

    for (std::size_t d = 0; d < width; d += kLine) {
      typename Isa::LineSums sums[Count] = {};
      for (std::size_t p = lines.begin, end = 0; p < lines.end; p = end) {
        end = lesser(lines.end, (p / kPage + 1) * kPage);
        accumulate(sums, operands, {p, end}, page_values[p / kPage] + p % kPage * width + d * 4, width * 4,
                   next_keys[p / kPage] + d * kPage);
      }
      unroll<Count>([&](auto q) NOPAL_INLINE_LAMBDA {
        unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
          store(queries[q].sum + d + part * kLanes, V::to_float(Isa::total(sums[q], part)) * factors[q]);
        });
      });
    }
  }

  template <std::size_t Count>
  [[gnu::noinline]] static void attend_half(const Chunk& chunk, const Query* queries) {
    const std::size_t width = chunk.state->width;
    const Range seen = seen_by_any<Count>(chunk, queries);
    const auto each_position = [&](auto body) NOPAL_INLINE_LAMBDA {
      for (std::size_t p = seen.begin; p < seen.end;) {
        const kit::HalfBlock block(kit::head_block(*chunk.state, *chunk.memory, chunk.head, chunk.first_position + p),
                                   width);
        for (const std::size_t end = lesser(seen.end, (p / kPage + 1) * kPage); p < end; ++p) {
          body(p, block.keys + p % kPage * width, block.values + p % kPage * width);
        }
      }
    };

    alignas(kit::kLineBytes) float scores[Count][kChunkPositions] = {};
    each_position([&](std::size_t p, const std::uint16_t* key, const std::uint16_t*) NOPAL_INLINE_LAMBDA {
      F sums[Count] = {};
      for (std::size_t d = 0; d < width; d += kLanes) {
        const F part = Isa::load_halves(key + d);
        unroll<Count>([&](auto q)
                          NOPAL_INLINE_LAMBDA { sums[q] = Isa::fma(part, load<F>(queries[q].values + d), sums[q]); });
      }
      unroll<Count>([&](auto q) NOPAL_INLINE_LAMBDA { scores[q][p] = V::sums(sums[q])[0] * chunk.scale; });
    });

    for (std::size_t q = 0; q < Count; ++q) softmax(chunk, queries[q], in_whole_lines(seen), nullptr, scores[q]);

    for (std::size_t d = 0; d < width; d += kLine) {
      F sums[Count][kParts] = {};
      each_position([&](std::size_t p, const std::uint16_t*, const std::uint16_t* value) NOPAL_INLINE_LAMBDA {
        unroll<kParts>([&](auto part) NOPAL_INLINE_LAMBDA {
          const F values = Isa::load_halves(value + d + part * kLanes);
          unroll<Count>([&](auto q) NOPAL_INLINE_LAMBDA {
            sums[q][part] = Isa::fma(values, V::splat(scores[q][p]), sums[q][part]);
          });
        });
      });
      unroll<Count>([&](auto q) NOPAL_INLINE_LAMBDA {
        unroll<kParts>([&](auto part)
                           NOPAL_INLINE_LAMBDA { store(queries[q].sum + d + part * kLanes, sums[q][part]); });
      });
    }
  }
};

}  // namespace nopal::cpu
