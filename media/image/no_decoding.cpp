#include "media/image/codec.h"

namespace nopal::vision {

std::unique_ptr<Codec> open_jpeg(const ImageFile& file) {
  fail(ErrorKind::kUnsupported,
       R"(cannot decode {}: this build of Nopal has no NOPAL_WITH_DECODING; give its "pixels")", file.name);
}

std::unique_ptr<Codec> open_png(const ImageFile& file) { return open_jpeg(file); }
std::unique_ptr<Codec> open_webp(const ImageFile& file) { return open_jpeg(file); }
std::unique_ptr<Codec> open_gif(const ImageFile& file) { return open_jpeg(file); }

std::string encode_jpeg(const Image& /*image*/) {
  fail(ErrorKind::kUnsupported, "cannot encode an image: this build of Nopal has no NOPAL_WITH_DECODING");
}

}  // namespace nopal::vision
