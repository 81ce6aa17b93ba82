#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace nopal::router {

// Whether one of the answers is in the reply, as whole words. Case, and what stands between words, do not count.
bool holds_an_answer(std::string_view reply, const std::vector<std::string>& answers);

}  // namespace nopal::router
