// Images that an app has as pixels, from a camera or from the system's decoder.
#pragma once

#include "media/image/image.h"

namespace nopal::vision {

struct Pixels {
  std::string_view bytes;
  std::string format;  // "rgb", "rgba", "bgra", "nv21" or "nv12"
  Size size;
  std::size_t stride = 0;  // the bytes from one row to the next, or 0 if rows are not padded
  unsigned rotation = 0;   // the degrees clockwise that turn it upright
};

// Gives upright RGB as a binary PPM file, which every build decodes. The rest of the library then handles one kind of
// image, and can key its caches by the bytes alone. `name` is for errors.
ImageFile pack_pixels(const Pixels& pixels, std::string name);

bool is_packed_pixels(std::string_view bytes);

}  // namespace nopal::vision
