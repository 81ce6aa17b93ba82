#include "support/spelling.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "support/strings.h"

namespace nopal {
namespace {

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
std::size_t edits_between(std::string_view a, std::string_view b) {
  std::vector edits(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        edits[i][j] = i + j;
        continue;
      }
      const bool differ = ascii_lower(a[i - 1]) != ascii_lower(b[j - 1]);
      edits[i][j] = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + differ});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        edits[i][j] = std::min(edits[i][j], edits[i - 2][j - 2] + 1);
      }
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

std::string did_you_mean(std::string_view word, std::span<const std::string_view> known) {
  std::string_view nearest;
  std::size_t fewest = word.size() / 3 + 1;
  for (const std::string_view name : known) {
    // Each extra letter costs an edit, so a huge word is rejected before it gets a table.
    if (word.size() >= name.size() + fewest) continue;
    const std::size_t edits = edits_between(word, name);
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = name;
  }
  return nearest.empty() ? "" : fmt::format("; did you mean \"{}\"?", nearest);
}

std::string suggest(std::string_view word, std::span<const std::string_view> known) {
  std::string text = did_you_mean(word, known);
  if (!text.empty()) return text;
  for (const std::string_view name : known)
    text += fmt::format("{} {}", text.empty() ? "; the choices are" : ",", name);
  return text;
}

}  // namespace nopal
