#include "backends/npu/options.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace nopal::npu {
namespace {

constexpr std::uint32_t kMaxSize = 1 << 17;
constexpr std::string_view kSharedKeys[] = {"token_buckets", "context_buckets", "sequences"};

}  // namespace

Options::Options(const npl_host& host, std::span<const std::string_view> vendor_keys) : host_(host) {
  for (const std::string_view key : std::span(host.option_keys, host.option_count)) {
    if (std::ranges::count(kSharedKeys, key) + std::ranges::count(vendor_keys, key) > 0) continue;
    throw std::invalid_argument("unknown option \"" + std::string(key) + "\"");
  }
}

std::optional<std::string> Options::text(std::string_view key) const {
  for (std::uint32_t i = 0; i < host_.option_count; ++i) {
    if (host_.option_keys[i] == key) return host_.option_values[i];
  }
  return std::nullopt;
}

std::optional<std::uint32_t> Options::number(std::string_view key, std::uint32_t most) const {
  const std::optional<std::string> word = text(key);
  if (!word) return std::nullopt;
  std::uint32_t number = 0;
  const char* end = word->data() + word->size();
  if (std::from_chars(word->data(), end, number).ptr == end && number >= 1 && number <= most) return number;
  throw std::invalid_argument(std::string(key) + " must be a number from 1 to " + std::to_string(most) + ", not \"" +
                              *word + "\"");
}

std::vector<std::uint32_t> Options::sizes(std::string_view key) const {
  const std::optional<std::string> list = text(key);
  std::vector<std::uint32_t> sizes;
  for (std::size_t begin = 0, end = 0; list && begin <= list->size(); begin = end + 1) {
    end = std::min(list->find(',', begin), list->size());
    std::uint32_t size = 0;
    const char* stop = std::from_chars(list->data() + begin, list->data() + end, size).ptr;
    if (stop != list->data() + end || size <= (sizes.empty() ? 0 : sizes.back()) || size > kMaxSize) {
      throw std::invalid_argument(std::string(key) + " must be ascending numbers from 1 to " +
                                  std::to_string(kMaxSize) + ", not \"" + *list + "\"");
    }
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace nopal::npu
