#pragma once

#include "backends/cpu/kernels.h"

namespace nopal::neon {

// Each is compiled with its own flags, and may be called only where the CPU has its features.
extern const cpu::Kernels kNeon, kNeonDot, kNeonI8mm, kNeonSme2;

}  // namespace nopal::neon
