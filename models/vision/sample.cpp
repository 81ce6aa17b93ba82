#include "models/vision/sample.h"

#include <algorithm>
#include <random>

namespace nopal::vision {

Image sample_image() {
  constexpr int kSide = 512, kDiscs = 400;
  Image image({kSide, kSide});
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): every conversion is to see the same picture
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int disc = 0; disc < kDiscs; ++disc) {
    const int radius = 4 + 2 * kSide / (1 + disc / 2), centre_x = below(kSide), centre_y = below(kSide);
    const int grey = below(160), colour[] = {grey + below(80), grey + below(80), grey + below(80)};
    for (int y = std::max(centre_y - radius, 0); y < std::min(centre_y + radius, kSide); ++y) {
      for (int x = std::max(centre_x - radius, 0); x < std::min(centre_x + radius, kSide); ++x) {
        if ((x - centre_x) * (x - centre_x) + (y - centre_y) * (y - centre_y) > radius * radius) continue;
        const int light = 40 * (centre_y - y) / radius + below(12);
        for (std::size_t c = 0; c < kChannels; ++c) image.at(x, y)[c] = std::clamp(colour[c] + light, 0, 255);
      }
    }
  }
  return image;
}

}  // namespace nopal::vision
