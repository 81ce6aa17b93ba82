#include "media/image/pixels.h"

#include <algorithm>
#include <charconv>

#include "media/image/codec.h"
#include "media/image/orientation.h"

namespace nopal::vision {
namespace {

// The comment keeps other PPM files out, whose headers have more forms than are read here.
constexpr std::string_view kPackedStart = "P6\n# nopal\n";

struct PixelFormat {
  std::string_view name;
  std::size_t bytes;  // of a pixel; 1 for a plane of luma, which a plane of chroma pairs follows
  std::size_t red;    // the byte of a pixel, or of a pair, that holds red
};
constexpr PixelFormat kPixelFormats[] = {{"rgb", 3, 0}, {"rgba", 4, 0}, {"bgra", 4, 2}, {"nv21", 1, 0}, {"nv12", 1, 1}};

std::string packed_header(Size size) { return fmt::format("{}{} {}\n255\n", kPackedStart, size.width, size.height); }

// BT.601 at full range, as JPEG has it and Android's cameras give it.
void convert_yuv_row(const std::uint8_t* luma, const std::uint8_t* chroma, std::size_t red, std::size_t width,
                     std::uint8_t* rgb) {
  for (std::size_t x = 0; x < width; ++x) {
    const int v = chroma[x / 2 * 2 + red] - 128, u = chroma[x / 2 * 2 + 1 - red] - 128;
    for (const int difference : {91881 * v, -22554 * u - 46802 * v, 116130 * u})
      *rgb++ = std::clamp(luma[x] + ((difference + 32768) >> 16), 0, 255);
  }
}

Image convert_pixels(const Pixels& pixels, const PixelFormat& format, std::size_t stride) {
  const auto [width, height] = pixels.size;
  const auto* start = reinterpret_cast<const std::uint8_t*>(pixels.bytes.data());
  Image image(pixels.size);
  std::vector<std::uint8_t> row;
  for (std::size_t y = 0; y < height; ++y) {
    const std::uint8_t* source = start + y * stride;
    if (format.bytes == 1) {
      convert_yuv_row(source, start + (height + y / 2) * stride, format.red, width, image.at(0, y));
      continue;
    }
    row.assign(source, source + width * format.bytes);
    if (format.bytes == kWithAlpha) lay_over_white(row);
    for (std::size_t at = 0; format.red != 0 && at < row.size(); at += kChannels) std::swap(row[at], row[at + 2]);
    std::ranges::copy(row, image.at(0, y));
  }
  return image;
}

class PackedPixels : public Codec {
 public:
  explicit PackedPixels(const ImageFile& file) : bytes_(file.bytes) {
    const char* end = bytes_.data() + bytes_.size();
    const char* space = std::from_chars(bytes_.data() + kPackedStart.size(), end, size.width).ptr;
    if (space != end) std::from_chars(space + 1, end, size.height);
    const std::string header = packed_header(size);
    if (size.area() == 0 || size.area() > kMaxPixels || !bytes_.starts_with(header) ||
        bytes_.size() - header.size() != size.area() * kChannels) {
      fail(ErrorKind::kBadFile, "cannot decode {}: its size is wrong", file.name);
    }
    bytes_.remove_prefix(header.size());
  }

  Image decode() override {
    Image image(size);
    std::ranges::copy(bytes_, image.rgb.begin());
    return image;
  }

 private:
  std::string_view bytes_;
};

}  // namespace

ImageFile pack_pixels(const Pixels& pixels, std::string name) {
  const auto refuse = [&](const std::string& problem) { fail(ErrorKind::kInvalidArgument, "{} {}", name, problem); };
  const auto [width, height] = pixels.size;
  const auto* format = std::ranges::find(kPixelFormats, pixels.format, &PixelFormat::name);
  if (format == std::end(kPixelFormats))
    refuse(fmt::format(R"(has the format "{:.80}", not rgb, rgba, bgra, nv21 or nv12)", pixels.format));
  if (pixels.rotation % 90 != 0 || pixels.rotation > 270)
    refuse(fmt::format("has a rotation of {}, not 0, 90, 180 or 270", pixels.rotation));
  require_size(pixels.size, name);

  const bool is_yuv = format->bytes == 1;
  const std::size_t row = is_yuv ? width + width % 2 : width * format->bytes;
  const std::size_t rows = height + (is_yuv ? (height + 1) / 2 : 0), stride = pixels.stride == 0 ? row : pixels.stride;
  if (stride < row) refuse(fmt::format("has a stride of {}, but a row takes {} bytes", stride, row));
  // The last row may lack its padding. More bytes than that mean a wrong format or stride, which would scramble it.
  if (pixels.bytes.size() < (rows - 1) * stride + row || pixels.bytes.size() > rows * stride) {
    refuse(fmt::format("has {} bytes, but {} by {} pixels of {} with a stride of {} take {}", pixels.bytes.size(),
                       width, height, format->name, stride, rows * stride));
  }

  const Image image = Orientation::clockwise(pixels.rotation).upright(convert_pixels(pixels, *format, stride));
  std::string bytes = packed_header(image.size);
  bytes.append(reinterpret_cast<const char*>(image.rgb.data()), image.rgb.size());
  return {std::move(name), std::move(bytes)};
}

bool is_packed_pixels(std::string_view bytes) { return bytes.starts_with(kPackedStart); }

std::unique_ptr<Codec> open_packed_pixels(const ImageFile& file) { return std::make_unique<PackedPixels>(file); }

}  // namespace nopal::vision
