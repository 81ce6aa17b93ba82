#pragma once

#include "models/vision/image.h"

namespace nopal::vision {

// A drawn picture, to check a converted encoder on: shaded discs of many sizes, which overlap as things in a photo do.
Image sample_image();

}  // namespace nopal::vision
