#include "backends/x86/avx2.h"

#include "backends/cpu/kernels/tier.h"
#include "backends/x86/tiers.h"

namespace nopal::x86 {

constexpr cpu::Kernels kAvx2 = cpu::make_kernels<Avx2>("avx2");

}  // namespace nopal::x86
