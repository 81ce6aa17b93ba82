#include "backends/neon/neon.h"

#include "backends/cpu/kernels/tier.h"
#include "backends/neon/tiers.h"

namespace nopal::neon {

constexpr cpu::Kernels kNeon = cpu::make_kernels<Neon>("neon");

}  // namespace nopal::neon
