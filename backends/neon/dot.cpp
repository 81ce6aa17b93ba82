#include "backends/cpu/kernels/tier.h"
#include "backends/neon/neon.h"
#include "backends/neon/tiers.h"

namespace nopal::neon {

constexpr cpu::Kernels kNeonDot = cpu::make_kernels<NeonDot>("neon-dot");

}  // namespace nopal::neon
