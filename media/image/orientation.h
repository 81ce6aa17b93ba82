// Cameras store a photo as the sensor saw it, and note how they were held.
#pragma once

#include <string_view>

#include "media/image/image.h"

namespace nopal::vision {

class Orientation {
 public:
  // Data that is missing or makes no sense means upright.
  explicit Orientation(std::string_view exif);
  // Turning it by 0, 90, 180 or 270 degrees makes the image upright.
  static Orientation clockwise(unsigned degrees);

  Size upright(Size stored) const { return transposes_ ? Size{stored.height, stored.width} : stored; }
  Image upright(Image stored) const;
  // EXIF data that holds nothing but this orientation. It is empty for an upright image.
  std::string to_exif() const;

 private:
  explicit Orientation(std::uint64_t tag);

  std::uint64_t tag_;
  bool transposes_;
  bool reverses_x_;  // of the stored image
  bool reverses_y_;
};

}  // namespace nopal::vision
