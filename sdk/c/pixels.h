#pragma once

#include "media/image/image.h"
#include "support/json.h"

namespace nopal::sdk {

// Reads {"pixels", "format", "width", "height", "stride", "rotation"}. `name` is for errors.
vision::ImageFile read_pixels(const JsonFields& fields, const std::string& name);

}  // namespace nopal::sdk
