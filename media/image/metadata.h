// Photos carry their position, their time and their owner's name, none of which may leave the device with them.
#pragma once

#include <string>
#include <string_view>

#include "media/image/image.h"

namespace nopal::vision {

struct CleanImage {
  std::string_view media_type;
  std::string bytes;
};

// Whether the bytes start like a picture in a format that can hold metadata, even one that we cannot clean.
bool looks_like_image(std::string_view bytes);

// Copies only the parts of a JPEG, PNG, WebP or GIF file that a decoder needs. A photo that is stored on its side is
// turned upright and encoded again; if this build cannot decode it, it keeps the orientation tag alone.
// An app's pixels become a PNG file.
// Any other format, or a damaged file, is a kUnsupported error.
CleanImage without_metadata(const ImageFile& file);

}  // namespace nopal::vision
