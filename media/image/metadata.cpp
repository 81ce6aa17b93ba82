#include "media/image/metadata.h"

#include <algorithm>
#include <array>

#include "media/image/codec.h"
#include "media/image/orientation.h"
#include "media/image/pixels.h"

namespace nopal::vision {
namespace {

using namespace std::string_view_literals;

enum class ByteOrder { kBig, kLittle };

std::string four_bytes(std::uint32_t number, ByteOrder order) {
  std::string bytes;
  for (int i = 0; i < 4; ++i) bytes += static_cast<char>(number >> 8 * (order == ByteOrder::kBig ? 3 - i : i));
  return bytes;
}

bool is_any(std::string_view name, auto... names) { return ((name == names) || ...); }
bool has_at(std::string_view bytes, std::size_t offset, std::string_view text) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(text);
}

// Each format has a list of the parts to keep, so that a kind of metadata that we do not know is dropped too, and so is
// whatever follows the picture, such as the video of a motion photo.
class MetadataRemover {
 public:
  explicit MetadataRemover(const ImageFile& file) : name_(file.name), rest_(file.bytes) {}

  bool is_upright() const { return orientation_.empty(); }

  std::string jpeg() {
    constexpr unsigned kEndOfImage = 0xD9, kStartOfScan = 0xDA, kJfif = 0xE0, kExif = 0xE1, kAdobe = 0xEE;
    std::string head(take(2)), body;
    for (unsigned marker = 0; marker != kStartOfScan || !rest_.empty();) {
      take(rest_.find('\xFF'));
      take(rest_.find_first_not_of('\xFF') - 1);
      marker = number(1, 1);
      if (marker == kEndOfImage) break;
      const std::string_view segment = take(2 + std::max(number(2, 2), std::size_t{2})), data = segment.substr(4);
      if (marker >= 0xC0 && marker < kJfif) body += segment;
      if (marker == kStartOfScan) body += take_scan();
      if (marker == kExif && data.starts_with(kExifPrefix)) read_exif(data);
      // These two say how the colours are coded. JFIF's segment is copied without its thumbnail.
      if (marker == kJfif && data.starts_with("JFIF\0"sv) && data.size() >= 12 && head.size() == 2) {
        head.append("\xFF\xE0\0\x10"sv).append(data.substr(0, 12)).append(2, '\0');
      }
      if (marker == kAdobe && data.starts_with("Adobe") && data.size() >= 12) {
        body.append("\xFF\xEE\0\x0E"sv).append(data.substr(0, 12));
      }
    }
    if (!is_upright()) {
      const auto size = static_cast<char>(2 + kExifPrefix.size() + orientation_.size());
      head.append("\xFF\xE1\0"sv).append(1, size).append(kExifPrefix).append(orientation_);
    }
    return head + body + "\xFF\xD9";
  }

  std::string png() {
    std::string head(take(8)), body;
    for (std::string_view type; type != "IEND";) {
      const std::string_view chunk = take(12 + number(0, 4));
      type = chunk.substr(4, 4);
      if (type == "IHDR") head += chunk;
      if (type == "eXIf") read_exif(chunk.substr(8));
      if (is_any(type, "PLTE", "IDAT", "IEND", "tRNS", "gAMA", "cHRM", "sRGB", "acTL", "fcTL", "fdAT")) body += chunk;
    }
    if (!is_upright()) head += png_chunk("eXIf" + orientation_);
    return head + body;
  }

  std::string webp() {
    constexpr std::size_t kFlagsOffset = 8;
    constexpr char kAlphaAndAnimationFlags = 0x12, kExifFlag = 0x08;
    rest_ = take(8 + number(4, 4, ByteOrder::kLittle));
    take(12);
    std::string body;
    while (!rest_.empty()) {
      const std::size_t size = number(4, 4, ByteOrder::kLittle);
      const std::string_view chunk = take(8 + size + size % 2), type = chunk.substr(0, 4);
      if (type == "EXIF") read_exif(chunk.substr(8));
      if (is_any(type, "VP8X", "VP8 ", "VP8L", "ALPH", "ANIM", "ANMF")) body += chunk;
    }
    if (body.starts_with("VP8X") && body.size() > kFlagsOffset) {
      body[kFlagsOffset] =
          static_cast<char>((body[kFlagsOffset] & kAlphaAndAnimationFlags) | (is_upright() ? 0 : kExifFlag));
      if (!is_upright()) body += "EXIF" + four_bytes(orientation_.size(), ByteOrder::kLittle) + orientation_;
    }
    return "RIFF" + four_bytes(4 + body.size(), ByteOrder::kLittle) + "WEBP" + body;
  }

  std::string gif() {
    constexpr std::size_t kExtension = 0x21, kFrame = 0x2C, kTrailer = 0x3B, kGraphicControl = 0xF9;
    const auto palette_size = [](std::size_t flags) { return flags >= 0x80 ? 6U << flags % 8 : 0; };
    std::string copy(take(13 + palette_size(number(10, 1))));
    for (std::size_t kind = 0; (kind = number(0, 1)) != kTrailer;) {
      if (kind != kExtension && kind != kFrame) reject();
      const bool is_needed = kind == kFrame || number(1, 1) == kGraphicControl;
      std::size_t size = kind == kFrame ? 11 + palette_size(number(9, 1)) : 2;
      while (number(size, 1) > 0) size += 1 + number(size, 1);
      const std::string_view block = take(size + 1);
      if (is_needed) copy += block;
    }
    return copy += take(1);
  }

 private:
  [[noreturn]] void reject() const {
    fail(ErrorKind::kUnsupported, "{} is damaged or cut short, so its metadata cannot be removed", name_);
  }

  std::string_view take(std::size_t size) {
    if (size > rest_.size()) reject();
    const std::string_view part = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return part;
  }

  // Reads ahead, and takes nothing.
  std::size_t number(std::size_t offset, std::size_t size, ByteOrder order = ByteOrder::kBig) const {
    if (offset + size > rest_.size()) reject();
    std::size_t value = 0;
    for (std::size_t i = 0; i < size; ++i) {
      value = value << 8 | static_cast<unsigned char>(rest_[offset + (order == ByteOrder::kBig ? i : size - 1 - i)]);
    }
    return value;
  }

  // A scan's data runs up to the next marker, other than a stuffed byte or a restart marker.
  std::string_view take_scan() {
    std::size_t end = 0;
    while ((end = rest_.find('\xFF', end)) < rest_.size() - 1) {
      const std::size_t next = number(end + 1, 1);
      if (next != 0 && next != 0xFF && (next < 0xD0 || next > 0xD7)) return take(end);
      ++end;
    }
    return take(rest_.size());
  }

  void read_exif(std::string_view exif) {
    if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
    if (!std::exchange(has_exif_, true)) orientation_ = Orientation(exif).to_exif();
  }

  const std::string& name_;
  std::string_view rest_;
  bool has_exif_ = false;
  std::string orientation_;  // as EXIF data
};

}  // namespace

std::string png_chunk(const std::string& type_and_data) {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t byte = 0; byte < table.size(); ++byte) {
    table[byte] = byte;
    for (int bit = 0; bit < 8; ++bit) table[byte] = table[byte] >> 1 ^ (table[byte] & 1) * 0xEDB88320;
  }
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : type_and_data) crc = crc >> 8 ^ table[(crc ^ byte) & 255];
  return four_bytes(type_and_data.size() - 4, ByteOrder::kBig) + type_and_data + four_bytes(~crc, ByteOrder::kBig);
}

bool looks_like_image(std::string_view bytes) {
  const bool is_tiff_or_raw = is_any(bytes.substr(0, 4), "II*\0"sv, "MM\0*"sv, "IIRO", "IIU\0"sv, "FUJI");
  const bool is_heif = has_at(bytes, 4, "ftyp") && is_any(bytes.substr(8, 3), "hei", "hev", "mif", "msf", "avi", "crx");
  return !media_type(bytes).empty() || is_tiff_or_raw || is_heif || has_at(bytes, 4, "JXL ");
}

CleanImage without_metadata(const ImageFile& file) {
  if (is_packed_pixels(file.bytes)) return {"image/png", encode_png(decode(file))};
  MetadataRemover remover(file);
  const std::string_view type = media_type(file.bytes);
  if (type == "image/webp") return {type, remover.webp()};
  if (type == "image/gif") return {type, remover.gif()};
  if (type.empty()) {
    fail(ErrorKind::kUnsupported, "{} is not a JPEG, PNG, WebP or GIF image, so its metadata cannot be removed",
         file.name);
  }
  const bool is_jpeg = type == "image/jpeg";
  ImageFile clean{file.name, is_jpeg ? remover.jpeg() : remover.png()};
  if (remover.is_upright()) return {type, std::move(clean.bytes)};
  // Many providers ignore the orientation tag.
  try {
    return {type, is_jpeg ? encode_jpeg(decode(clean)) : encode_png(decode(clean))};
  } catch (const Error&) {
    return {type, std::move(clean.bytes)};
  }
}

}  // namespace nopal::vision
