#pragma once

#include <string>
#include <vector>

namespace nopal::cli {

using Table = std::vector<std::vector<std::string>>;

// Lines of left-aligned columns.
std::string format_table(const Table& rows);

}  // namespace nopal::cli
