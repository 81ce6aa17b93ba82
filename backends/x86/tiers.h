#pragma once

#include "backends/cpu/kernels.h"

namespace nopal::x86 {

// Each is compiled with its own flags, and may be called only where the CPU has its features.
extern const cpu::Kernels kAvx2, kAvxVnni, kAvx512Vnni, kAmx;

}  // namespace nopal::x86
