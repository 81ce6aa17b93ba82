#include "media/image/orientation.h"

#include <algorithm>

namespace nopal::vision {
namespace {

// From the first directory of TIFF data; 0 if it is not there.
std::uint64_t orientation_tag(std::string_view tiff) {
  constexpr std::uint64_t kTag = 0x0112, kEntryBytes = 12, kLong = 4;
  const auto number = [&](std::uint64_t offset, std::size_t bytes) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < bytes && offset + bytes <= tiff.size(); ++i) {
      value = value << 8 | static_cast<unsigned char>(tiff[offset + (tiff.starts_with("II") ? bytes - 1 - i : i)]);
    }
    return value;
  };
  const std::uint64_t directory = number(4, 4);
  for (std::uint64_t i = 0, count = number(directory, 2); i < count; ++i) {
    const std::uint64_t entry = directory + 2 + i * kEntryBytes;
    if (number(entry, 2) == kTag) return number(entry + 8, number(entry + 2, 2) == kLong ? 4 : 2);
  }
  return 0;
}

}  // namespace

Orientation::Orientation(std::string_view exif) : Orientation(orientation_tag(exif)) {}

Orientation Orientation::clockwise(unsigned degrees) {
  constexpr std::uint64_t kTags[] = {1, 6, 3, 8};
  return Orientation(kTags[degrees / 90]);
}

Orientation::Orientation(std::uint64_t tag)
    : tag_(tag),
      transposes_(tag_ >= 5 && tag_ <= 8),
      reverses_x_(tag_ == 2 || tag_ == 3 || tag_ == 7 || tag_ == 8),
      reverses_y_(tag_ == 3 || tag_ == 4 || tag_ == 6 || tag_ == 7) {}

std::string Orientation::to_exif() const {
  if (tag_ < 2 || tag_ > 8) return {};
  // A big-endian TIFF header, and a directory whose one entry is a 16-bit number.
  using namespace std::string_literals;
  return "MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + static_cast<char>(tag_) + std::string(6, '\0');
}

Image Orientation::upright(Image stored) const {
  if (!transposes_ && !reverses_x_ && !reverses_y_) return stored;
  Image turned(upright(stored.size));
  const auto [width, height] = stored.size;
  for (std::size_t y = 0; y < height; ++y) {
    for (std::size_t x = 0; x < width; ++x) {
      std::copy_n(stored.at(reverses_x_ ? width - 1 - x : x, reverses_y_ ? height - 1 - y : y), kChannels,
                  transposes_ ? turned.at(y, x) : turned.at(x, y));
    }
  }
  return turned;
}

}  // namespace nopal::vision
