#include "backends/cpu/program.h"
#include "backends/x86/features.h"
#include "backends/x86/tiers.h"
#include "plugin-api/kit/export.h"

namespace nopal::x86 {
namespace {

constexpr cpu::Tier kTiers[] = {
    {&kAmx, has_amx, "AMX"},
    {&kAvx512Vnni, has_avx512_vnni, "AVX-512 VNNI"},
    {&kAvxVnni, has_avx_vnni, "AVX-VNNI"},
    {&kAvx2, has_avx2, "AVX2 with FMA and F16C"},
};

struct Backend : cpu::Backend {
  Backend(const npl_host& host, npl_device& device) : cpu::Backend(host, device, kTiers) {}
};

constexpr npl_plugin kPlugin = kit::make_plugin<Backend, cpu::Program>("x86", NOPAL_VERSION);

}  // namespace
}  // namespace nopal::x86

const npl_plugin* nopal_plugin_entry() { return &nopal::x86::kPlugin; }
