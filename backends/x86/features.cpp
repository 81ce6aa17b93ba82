#include "backends/x86/features.h"

#include <cpuid.h>

#include <cstdint>

#ifdef __linux__
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace nopal::x86 {
namespace {

struct Registers {
  unsigned eax, ebx, ecx, edx;
};

Registers cpuid(unsigned leaf, unsigned subleaf) {
  Registers r{};
  __get_cpuid_count(leaf, subleaf, &r.eax, &r.ebx, &r.ecx, &r.edx);
  return r;
}

constexpr bool has_all(std::uint64_t value, std::uint64_t bits) { return (value & bits) == bits; }

// Read once, because in a virtual machine each cpuid is a trip to the hypervisor.
struct Leaves {
  Registers basic = cpuid(1, 0);
  Registers extended = cpuid(7, 0);
  Registers extended_1 = extended.eax >= 1 ? cpuid(7, 1) : Registers{};
};

const Leaves& leaves() {
  static const Leaves value;
  return value;
}

bool system_saves(std::uint32_t register_files) {
  if (!has_all(leaves().basic.ecx, bit_OSXSAVE)) return false;
  std::uint32_t low = 0, high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return has_all(low, register_files);
}

}  // namespace

bool has_avx2() {
  return system_saves(0x6) && has_all(leaves().basic.ecx, bit_AVX | bit_FMA | bit_F16C) &&
         has_all(leaves().extended.ebx, bit_AVX2);
}

bool has_avx_vnni() { return has_avx2() && has_all(leaves().extended_1.eax, 1U << 4); }

bool has_avx512_vnni() {
  return has_avx2() && system_saves(0xe0) && has_all(leaves().extended.ecx, bit_AVX512VNNI) &&
         has_all(leaves().extended.ebx,
                 bit_AVX512F | bit_AVX512DQ | bit_AVX512BW | static_cast<unsigned>(bit_AVX512VL));
}

bool has_amx() {
#ifdef __linux__
  constexpr unsigned kTileAndInt8 = 3U << 24;
  constexpr int kRequestPermission = 0x1023, kTileData = 18;
  return has_avx512_vnni() && system_saves(0x60000) && has_all(leaves().extended.edx, kTileAndInt8) &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
#else
  return false;
#endif
}

}  // namespace nopal::x86
