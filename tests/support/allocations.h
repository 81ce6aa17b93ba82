// For programs that link `counted_new`, which replaces operator new. The plugins' calls count too.
#pragma once

#include <cstddef>

namespace nopal::testing {

// By all threads, since the program began.
std::size_t allocations();

}  // namespace nopal::testing
