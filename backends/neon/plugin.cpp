#ifdef __APPLE__
#include <sys/sysctl.h>
#else
#include <sys/auxv.h>
#endif

#include "backends/cpu/program.h"
#include "backends/neon/tiers.h"
#include "plugin-api/kit/export.h"

namespace nopal::neon {
namespace {

// The system reports only what every core has, which reading one core's registers would not.
#ifdef __APPLE__
bool has_feature(const char* name) {
  int value = 0;
  std::size_t size = sizeof value;
  return sysctlbyname(name, &value, &size, nullptr, 0) == 0 && value != 0;
}
bool has_dot() { return has_feature("hw.optional.arm.FEAT_DotProd"); }
bool has_i8mm() { return has_dot() && has_feature("hw.optional.arm.FEAT_I8MM"); }
bool has_sme2() { return has_feature("hw.optional.arm.FEAT_SME2"); }
#else
bool has_dot() { return (getauxval(AT_HWCAP) & 1UL << 20) != 0; }
bool has_i8mm() { return has_dot() && (getauxval(AT_HWCAP2) & 1UL << 13) != 0; }
bool has_sme2() { return (getauxval(AT_HWCAP2) & 1UL << 37) != 0; }
#endif

bool has_sme2_of_512_bits() {
  if (!has_dot() || !has_sme2()) return false;
  std::uint64_t bytes = 0;
  asm volatile(".arch_extension sme\n rdsvl %0, #1" : "=r"(bytes));
  return bytes == 64;
}

constexpr cpu::Tier kTiers[] = {
    {&kNeonI8mm, has_i8mm, "the int8 matrix instructions"},
    // The cores of a cluster share one SME unit, and nobody has timed it against them, so it must be asked for.
    {&kNeonSme2, has_sme2_of_512_bits, "SME2 with vectors of 512 bits"},
    {&kNeonDot, has_dot, "the dot product instructions"},
    {&kNeon, [] { return true; }, "NEON"},
};

struct Backend : cpu::Backend {
  Backend(const npl_host& host, npl_device& device) : cpu::Backend(host, device, kTiers) {}
};

constexpr npl_plugin kPlugin = kit::make_plugin<Backend, cpu::Program>("neon", NOPAL_VERSION);

}  // namespace
}  // namespace nopal::neon

const npl_plugin* nopal_plugin_entry() { return &nopal::neon::kPlugin; }
