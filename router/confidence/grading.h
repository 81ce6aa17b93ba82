#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nopal::router {

// Whether one of the answers is in the reply, as whole words. Case, and what stands between words, do not count.
bool holds_an_answer(std::string_view reply, const std::vector<std::string>& answers);

// The names and numbers of a text, which is where a wrong fact shows: its words that start with a digit, or with a
// capital inside a sentence. Those that `known` holds are left out.
std::vector<std::string> key_words(std::string_view text, std::string_view known = {});

// The share of an answer's names and numbers that are in its sources; 1 if it has none.
double share_supported(std::string_view answer, std::string_view sources);

}  // namespace nopal::router
