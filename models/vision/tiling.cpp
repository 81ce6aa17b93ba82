#include "models/vision/tiling.h"

#include "support/json.h"

namespace nopal::vision {
namespace {

double of_channel(const JsonFields& preprocessor, const char* key, std::size_t channel) {
  const Json* given = preprocessor.find(key);
  if (given == nullptr) return 0.5;
  const Json& value = given->is_array() && given->size() == kChannels ? (*given)[channel] : *given;
  if (!value.is_number()) preprocessor.reject(key, "three numbers");
  return value.get<double>();
}

}  // namespace

Tiler::Tiler(const JsonFields& preprocessor, Filter usual_filter)
    : filter(static_cast<Filter>(preprocessor.integer("resample", 1, 3, static_cast<int>(usual_filter)))) {
  if (!preprocessor.boolean("do_resize", true)) preprocessor.reject("do_resize", "true");
  const double scale =
      preprocessor.boolean("do_rescale", true) ? preprocessor.number("rescale_factor", 0, 1, 1.0 / 255) : 1;
  const bool normalizes = preprocessor.boolean("do_normalize", true);
  for (std::size_t channel = 0; channel < kChannels; ++channel) {
    const double mean = normalizes ? of_channel(preprocessor, "image_mean", channel) : 0;
    const double spread = normalizes ? of_channel(preprocessor, "image_std", channel) : 1;
    if (spread <= 0) preprocessor.reject("image_std", "above 0");
    for (int byte = 0; byte < 256; ++byte) levels[channel][byte] = static_cast<float>((byte * scale - mean) / spread);
  }
}

}  // namespace nopal::vision
