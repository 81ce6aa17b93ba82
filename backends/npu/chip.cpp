#include "backends/npu/chip.h"

#include <fstream>

#if defined(__ANDROID__)
#include <sys/system_properties.h>
#endif

namespace nopal::npu {

std::string this_chip() {
#if defined(__ANDROID__)
  if (char model[PROP_VALUE_MAX]; __system_property_get("ro.soc.model", model) > 0) return model;
#endif
  std::string name;
  std::getline(std::ifstream("/sys/devices/soc0/machine"), name);
  return name;
}

}  // namespace nopal::npu
