// What each file format provides.
#pragma once

#include <csetjmp>
#include <memory>
#include <string_view>

#include "media/image/image.h"
#include "support/error.h"

namespace nopal::vision {

// A file whose header has been read. The file must outlive it.
class Codec {
 public:
  Codec() = default;
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  virtual ~Codec() = default;

  // As it is stored. Call it once.
  virtual Image decode() = 0;

  Size size;
  std::string_view exif;  // from the TIFF header on; valid until `decode`
};

std::unique_ptr<Codec> open_jpeg(const ImageFile& file);
std::unique_ptr<Codec> open_png(const ImageFile& file);
// Of an animation, these two give the first frame.
std::unique_ptr<Codec> open_webp(const ImageFile& file);
std::unique_ptr<Codec> open_gif(const ImageFile& file);
std::unique_ptr<Codec> open_packed_pixels(const ImageFile& file);

// Refuses an image that is larger than the limits.
void require_size(Size size, const std::string& name);

constexpr std::size_t kWithAlpha = kChannels + 1;

// In place, from four bytes a pixel to three.
void lay_over_white(std::vector<std::uint8_t>& bytes);

std::string encode_jpeg(const Image& image);
std::string encode_png(const Image& image);
// A whole PNG chunk: its length, then this, then its CRC.
std::string png_chunk(const std::string& type_and_data);

// libjpeg and libpng need an error handler that does not return, and no exception may pass through their frames.
class Escape {
 public:
  explicit Escape(const ImageFile& file) : file_(file) {}

  // `calls` may hold nothing that needs destroying.
  template <class Calls>
  void guard(Calls calls) {
    if (setjmp(place_) != 0) fail(ErrorKind::kBadFile, "cannot decode {}: {}", file_.name, std::string_view(reason_));
    calls();
  }

  [[noreturn]] void leave(std::string_view reason) {
    reason_[reason.copy(reason_, sizeof reason_ - 1)] = '\0';
    std::longjmp(place_, 1);
  }

 private:
  const ImageFile& file_;
  std::jmp_buf place_{};
  char reason_[200]{};
};

constexpr std::string_view kExifPrefix{"Exif\0\0", 6};
constexpr std::string_view kCutShort = "it is cut short";

}  // namespace nopal::vision
