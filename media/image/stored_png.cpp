// PNG without compression, so that a build with no codecs can still send an app's pixels to the cloud.
#include "media/image/codec.h"

namespace nopal::vision {
namespace {

std::string big_endian_bytes(std::uint32_t value) {
  return {static_cast<char>(value >> 24), static_cast<char>(value >> 16), static_cast<char>(value >> 8),
          static_cast<char>(value)};
}

std::string stored_zlib_stream(std::string_view bytes) {
  constexpr std::uint32_t kAdlerModulus = 65521;
  std::uint32_t low = 1, high = 0;
  for (const unsigned char byte : bytes) {
    low = (low + byte) % kAdlerModulus;
    high = (high + low) % kAdlerModulus;
  }
  std::string stream = "\x78\x01";
  while (!bytes.empty()) {
    const std::string_view block = bytes.substr(0, UINT16_MAX);
    bytes.remove_prefix(block.size());
    const std::size_t size = block.size();
    for (const std::size_t byte : {std::size_t{bytes.empty()}, size, size >> 8, ~size, ~size >> 8})
      stream += static_cast<char>(byte);
    stream += block;
  }
  return stream + big_endian_bytes(high << 16 | low);
}

}  // namespace

std::string encode_png(const Image& image) {
  using namespace std::string_literals;
  const auto [width, height] = image.size;
  std::string rows;
  for (std::size_t y = 0; y < height; ++y)
    rows.append(1, '\0').append(reinterpret_cast<const char*>(image.at(0, y)), width * kChannels);
  return "\x89PNG\r\n\x1A\n" +
         png_chunk("IHDR" + big_endian_bytes(width) + big_endian_bytes(height) + "\x08\x02\0\0\0"s) +
         png_chunk("IDAT" + stored_zlib_stream(rows)) + png_chunk("IEND");
}

}  // namespace nopal::vision
