#pragma once

#include <string>

namespace nopal::npu {

// The model of this machine's system on a chip, such as "SM8650"; empty if the system does not say.
std::string this_chip();

}  // namespace nopal::npu
