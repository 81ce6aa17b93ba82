#include "sdk/c/pixels.h"

#include "media/image/pixels.h"
#include "support/base64.h"

namespace nopal::sdk {

vision::ImageFile read_pixels(const JsonFields& fields, const std::string& name) {
  const std::optional<std::string> bytes = from_base64(fields.string("pixels"));
  if (!bytes) fail(ErrorKind::kInvalidArgument, R"(the "pixels" of {} are not base64)", name);
  const auto side = [&](const char* key) {
    return static_cast<std::uint32_t>(fields.integer(key, 1, vision::kMaxSide));
  };
  return vision::pack_pixels({.bytes = *bytes,
                              .format = fields.string("format"),
                              .size = {side("width"), side("height")},
                              .stride = static_cast<std::size_t>(fields.integer("stride", 0, INT32_MAX, 0)),
                              .rotation = static_cast<unsigned>(fields.integer("rotation", 0, 270, 0))},
                             name);
}

}  // namespace nopal::sdk
