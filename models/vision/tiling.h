// How an image is cut into the tiles that an encoder sees one at a time.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "models/vision/resize.h"

namespace nopal {
class JsonFields;
}

namespace nopal::vision {

enum class Detail {
  kHigh,  // as the model's publisher has it
  kLow,   // one tile
};

struct Tile {
  std::string lead;           // the prompt's text before its tokens
  std::vector<Size> resizes;  // what the whole image goes through, in turn, before the tile is cut from it
  Size size;
  std::uint32_t left = 0;
  std::uint32_t top = 0;
};

struct Layout {
  std::vector<Tile> tiles;
  std::string tail;  // the prompt's text after them
};

class Tiler {
 public:
  // From a preprocessor's configuration.
  Tiler(const JsonFields& preprocessor, Filter usual_filter);
  virtual ~Tiler() = default;

  // A tile has at most `most_patches` patches, which make whole tokens.
  virtual Layout lay_out(Size image, Detail detail) const = 0;

  Filter filter;
  std::array<std::array<float, 256>, kChannels> levels{};  // what the encoder gets for each byte of each channel
  std::uint32_t most_patches = 0;
};

}  // namespace nopal::vision
