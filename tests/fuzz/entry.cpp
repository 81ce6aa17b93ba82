// What libFuzzer calls.
#include <cstdint>

#include "tests/fuzz/harness.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  nopal::fuzz::attempt([&] { nopal::fuzz::NOPAL_HARNESS({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
