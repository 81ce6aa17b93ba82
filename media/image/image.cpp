#include "media/image/image.h"

#include <algorithm>

#include "media/image/codec.h"
#include "media/image/orientation.h"
#include "media/image/pixels.h"

namespace nopal::vision {
namespace {

constexpr std::size_t kSignatureBytes = 12;
constexpr std::uint64_t kMaxFileBytes = 256 << 20;

std::string read_start(const File& file, std::uint64_t most_bytes) {
  std::string bytes(std::min(file.size(), most_bytes), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void require_image(std::string_view bytes, const std::string& name) {
  if (!media_type(bytes).empty()) return;
  fail(ErrorKind::kBadFile, "{} is not a JPEG, PNG, WebP or GIF image; save it as one of those", name);
}

std::unique_ptr<Codec> open_codec(const ImageFile& file) {
  if (is_packed_pixels(file.bytes)) return open_packed_pixels(file);
  require_image(file.bytes, file.name);
  const std::string_view type = media_type(file.bytes);
  std::unique_ptr<Codec> codec = type == "image/jpeg"  ? open_jpeg(file)
                                 : type == "image/png" ? open_png(file)
                                 : type == "image/gif" ? open_gif(file)
                                                       : open_webp(file);
  require_size(codec->size, file.name);
  return codec;
}

}  // namespace

void require_size(Size size, const std::string& name) {
  if (size.area() <= kMaxPixels && std::max(size.width, size.height) <= kMaxSide) return;
  fail(ErrorKind::kUnsupported, "{} is {} by {} pixels, and the limit is {} in all and {} a side; make it smaller",
       name, size.width, size.height, kMaxPixels, kMaxSide);
}

std::string_view media_type(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return "image/jpeg";
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return "image/png";
  if (bytes.starts_with("GIF87a") || bytes.starts_with("GIF89a")) return "image/gif";
  return bytes.starts_with("RIFF") && bytes.size() >= kSignatureBytes && bytes.substr(8, 4) == "WEBP" ? "image/webp"
                                                                                                      : "";
}

void lay_over_white(std::vector<std::uint8_t>& bytes) {
  const std::size_t pixels = bytes.size() / kWithAlpha;
  for (std::size_t i = 0; i < pixels; ++i) {
    const unsigned alpha = bytes[i * kWithAlpha + kChannels];
    for (std::size_t c = 0; c < kChannels; ++c) {
      bytes[i * kChannels + c] = (bytes[i * kWithAlpha + c] * alpha + 255 * (255 - alpha) + 127) / 255;
    }
  }
  bytes.resize(pixels * kChannels);
}

bool is_image(const Path& path) { return !media_type(read_start(File::open(path), kSignatureBytes)).empty(); }

ImageFile read_image(const Path& path) {
  // Every request of a chat reads it again, which a pipe would not allow.
  if (std::error_code ignored; std::filesystem::is_other(path, ignored)) {
    fail(ErrorKind::kBadFile, "{} is not a plain file; save the image in one", path.string());
  }
  const File file = File::open(path);
  require_image(read_start(file, kSignatureBytes), path.string());
  if (file.size() > kMaxFileBytes) {
    fail(ErrorKind::kUnsupported, "{} is larger than {} MiB; make it smaller", path.string(), kMaxFileBytes >> 20);
  }
  return {path.string(), read_start(file, kMaxFileBytes)};
}

Size measure(const ImageFile& file) {
  const std::unique_ptr<Codec> codec = open_codec(file);
  return Orientation(codec->exif).upright(codec->size);
}

Image decode(const ImageFile& file) {
  const std::unique_ptr<Codec> codec = open_codec(file);
  const Orientation orientation(codec->exif);
  return orientation.upright(codec->decode());
}

}  // namespace nopal::vision
