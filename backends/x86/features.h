// What this CPU and its operating system allow.
#pragma once

namespace nopal::x86 {

bool has_avx2();
bool has_avx_vnni();
bool has_avx512_vnni();
// Also asks the system to let this process use the tiles.
bool has_amx();

}  // namespace nopal::x86
