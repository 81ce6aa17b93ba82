// Every product below that feeds a sum is exact in a float, so fused multiply-adds cannot change a result.
#include "convert/sources/encoding.h"

#include <algorithm>
#include <array>
#include <bit>

#include "convert/sources/input.h"

namespace nopal::source {
namespace {

using Bytes = const std::uint8_t*;

// Masks rather than branches, so that loops over it vectorise.
inline float half(Bytes bytes) {
  constexpr std::int32_t kRebias = (127 - 15) << 23;
  const std::uint32_t bits = load<std::uint16_t>(bytes);
  const auto magnitude = static_cast<std::int32_t>(bits & 0x7fff);
  const std::int32_t is_subnormal = -static_cast<std::int32_t>(magnitude < 0x0400);
  const std::int32_t is_not_finite = -static_cast<std::int32_t>(magnitude >= 0x7c00);
  const std::int32_t normal = (magnitude << 13) + kRebias + (kRebias & is_not_finite);
  const auto subnormal = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  return std::bit_cast<float>((bits & 0x8000) << 16 | (subnormal & is_subnormal) | (normal & ~is_subnormal));
}

// Value i of an array of kBits-bit fields. Each run of kRun bytes holds kRun values in its lowest fields, the next kRun
// in the fields above, and so on.
template <int kBits, int kRun>
int field(Bytes bytes, int i) {
  constexpr int kPerByte = 8 / kBits;
  const int byte = bytes[i / (kRun * kPerByte) * kRun + i % kRun];
  return byte >> (i / kRun % kPerByte * kBits) & ((1 << kBits) - 1);
}

void f32(Bytes block, float* out) { *out = load<float>(block); }
void f16(Bytes block, float* out) { *out = half(block); }
void bf16(Bytes block, float* out) { *out = std::bit_cast<float>(std::uint32_t{load<std::uint16_t>(block)} << 16); }
void i64(Bytes block, float* out) { *out = static_cast<float>(load<std::int64_t>(block)); }

// Blocks of 32 values: a scale, for the _1 types an offset, and then the levels.

int five_bits(Bytes levels, int i) { return field<1, 1>(levels, i) << 4 | field<4, 16>(levels + 4, i); }

constexpr std::array<float, 16> kIq4Levels = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

void q8_0(Bytes block, float* out) {
  const float scale = half(block);
  for (int i = 0; i < 32; ++i) out[i] = scale * static_cast<std::int8_t>(block[2 + i]);
}

void q4_0(Bytes block, float* out) {
  const float scale = half(block);
  for (int i = 0; i < 32; ++i) out[i] = scale * (field<4, 16>(block + 2, i) - 8);
}

void q4_1(Bytes block, float* out) {
  const float scale = half(block), offset = half(block + 2);
  for (int i = 0; i < 32; ++i) out[i] = scale * field<4, 16>(block + 4, i) + offset;
}

void q5_0(Bytes block, float* out) {
  const float scale = half(block);
  for (int i = 0; i < 32; ++i) out[i] = scale * (five_bits(block + 2, i) - 16);
}

void q5_1(Bytes block, float* out) {
  const float scale = half(block), offset = half(block + 2);
  for (int i = 0; i < 32; ++i) out[i] = scale * five_bits(block + 4, i) + offset;
}

void iq4_nl(Bytes block, float* out) {
  const float scale = half(block);
  for (int i = 0; i < 32; ++i) out[i] = scale * kIq4Levels[field<4, 16>(block + 2, i)];
}

// Blocks of 256 values, in groups whose scales and offsets are small multiples of the block's units.

struct Group {
  float scale;
  float offset = 0;
};

template <int kGroupSize>
void decode_groups(float* out, auto group_at, auto level_at) {
  for (int g = 0; g < 256 / kGroupSize; ++g) {
    const Group group = group_at(g);
    for (int i = g * kGroupSize; i < (g + 1) * kGroupSize; ++i) out[i] = group.scale * level_at(i) - group.offset;
  }
}

// Q4_K and Q5_K start alike: two units, then eight 6-bit scales and eight 6-bit offsets in twelve bytes.
Group six_bit_group(Bytes block, int g) {
  const Bytes scales = block + 4, offsets = block + 8, nibbles = block + 12;
  const int scale = g < 4 ? scales[g] & 63 : (scales[g - 4] >> 6) << 4 | (nibbles[g - 4] & 15);
  const int offset = g < 4 ? offsets[g] & 63 : (offsets[g - 4] >> 6) << 4 | nibbles[g - 4] >> 4;
  return {half(block) * scale, half(block + 2) * offset};
}

void q2_k(Bytes block, float* out) {
  const Bytes groups = block, levels = block + 16;
  const float scale_unit = half(block + 80), offset_unit = half(block + 82);
  const auto group = [=](int g) { return Group{scale_unit * (groups[g] & 15), offset_unit * (groups[g] >> 4)}; };
  decode_groups<16>(out, group, [=](int i) { return field<2, 32>(levels, i); });
}

void q3_k(Bytes block, float* out) {
  const Bytes high = block, low = block + 32, scale_low = block + 96, scale_high = block + 104;
  const float unit = half(block + 108);
  const auto group = [=](int g) {
    return Group{unit * ((field<2, 4>(scale_high, g) << 4 | field<4, 8>(scale_low, g)) - 32)};
  };
  decode_groups<16>(out, group, [=](int i) { return (field<1, 32>(high, i) << 2 | field<2, 32>(low, i)) - 4; });
}

void q4_k(Bytes block, float* out) {
  const auto group = [=](int g) { return six_bit_group(block, g); };
  decode_groups<32>(out, group, [=](int i) { return field<4, 32>(block + 16, i); });
}

void q5_k(Bytes block, float* out) {
  const Bytes high = block + 16, low = block + 48;
  const auto group = [=](int g) { return six_bit_group(block, g); };
  decode_groups<32>(out, group, [=](int i) { return field<1, 32>(high, i) << 4 | field<4, 32>(low, i); });
}

void q6_k(Bytes block, float* out) {
  const Bytes low = block, high = block + 128, scales = block + 192;
  const float unit = half(block + 208);
  const auto group = [=](int g) { return Group{unit * static_cast<std::int8_t>(scales[g])}; };
  decode_groups<16>(out, group, [=](int i) { return (field<2, 32>(high, i) << 4 | field<4, 64>(low, i)) - 32; });
}

void iq4_xs(Bytes block, float* out) {
  const Bytes scale_high = block + 2, scale_low = block + 4, levels = block + 8;
  const float unit = half(block);
  const auto group = [=](int g) {
    return Group{unit * ((field<2, 1>(scale_high, g) << 4 | field<4, 1>(scale_low, g)) - 32)};
  };
  decode_groups<32>(out, group, [=](int i) { return kIq4Levels[field<4, 16>(levels, i)]; });
}

// Ternary blocks of 256 values end in their scale.

// A byte holds up to five digits in base 3, as a fraction of 256. The runs are of 32, 16 and 4 bytes.
void tq1_0(Bytes block, float* out) {
  const float scale = half(block + 52);
  for (const auto& [run, digits] : {std::pair(32, 5), std::pair(16, 5), std::pair(4, 4)}) {
    for (int digit = 0, power = 1; digit < digits; ++digit, power *= 3) {
      for (int i = 0; i < run; ++i) *out++ = scale * ((static_cast<std::uint8_t>(block[i] * power) * 3 >> 8) - 1);
    }
    block += run;
  }
}

void tq2_0(Bytes block, float* out) {
  const float scale = half(block + 64);
  for (int i = 0; i < 256; ++i) out[i] = scale * (field<2, 32>(block, i) - 1);
}

template <auto kDecodeBlock, int kValues, int kBytes>
constexpr Encoding encoding(std::string_view name) {
  return {name, kValues, kBytes, [](Bytes __restrict blocks, std::int64_t count, float* __restrict out) {
            for (std::int64_t i = 0; i < count; ++i) kDecodeBlock(blocks + i * kBytes, out + i * kValues);
          }};
}

constexpr std::array kEncodings = {
    encoding<f32, 1, 4>("F32"),        encoding<f16, 1, 2>("F16"),         encoding<bf16, 1, 2>("BF16"),
    encoding<q8_0, 32, 34>("Q8_0"),    encoding<q4_0, 32, 18>("Q4_0"),     encoding<q4_1, 32, 20>("Q4_1"),
    encoding<q5_0, 32, 22>("Q5_0"),    encoding<q5_1, 32, 24>("Q5_1"),     encoding<q2_k, 256, 84>("Q2_K"),
    encoding<q3_k, 256, 110>("Q3_K"),  encoding<q4_k, 256, 144>("Q4_K"),   encoding<q5_k, 256, 176>("Q5_K"),
    encoding<q6_k, 256, 210>("Q6_K"),  encoding<iq4_nl, 32, 18>("IQ4_NL"), encoding<iq4_xs, 256, 136>("IQ4_XS"),
    encoding<tq1_0, 256, 54>("TQ1_0"), encoding<tq2_0, 256, 66>("TQ2_0"),
};

}  // namespace

const Encoding* find_encoding(std::string_view name) {
  const auto found = std::ranges::find(kEncodings, name, &Encoding::name);
  return found == kEncodings.end() ? nullptr : &*found;
}

const Encoding kTokenIds = encoding<i64, 1, 8>("I64");

std::string encoding_names() {
  std::string names;
  for (const Encoding& known : kEncodings) names.append(names.empty() ? "" : ", ").append(known.name);
  return names;
}

}  // namespace nopal::source
