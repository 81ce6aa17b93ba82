// An open device, and the programs on it.
#pragma once

#include <memory>
#include <vector>

#include "backends/npu/device.h"

namespace nopal::npu {

class Program;

struct Backend {
  const npl_host& host;
  std::unique_ptr<Device> device;
  Traits traits;
  bool is_told_of_sequences = false;  // the host has asked for NPL_EXT_SEQUENCES
  std::vector<Program*> programs;
};

}  // namespace nopal::npu
