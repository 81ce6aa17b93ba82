// A plugin's section of the configuration.
#pragma once

#include <nopal/plugin.h>

#include <cstdint>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace nopal::npu {

class Options {
 public:
  // Throws on a key that is neither the vendor's nor the shared layer's.
  Options(const npl_host& host, std::span<const std::string_view> vendor_keys);

  const npl_host& host() const { return host_; }

  bool prefers_energy() const { return NPL_HAS(&host_, npl_host, goal) && host_.goal == NPL_GOAL_ENERGY; }

  std::optional<std::string> text(std::string_view key) const;
  // The value of the choice that the option names, or of the first.
  template <class Value>
  Value choose(std::string_view key, const std::vector<std::pair<std::string_view, Value>>& choices) const {
    const std::string word = text(key).value_or(std::string(choices.begin()->first));
    std::string names;
    for (const auto& [name, value] : choices) {
      if (name == word) return value;
      names.append(names.empty() ? "" : ", ").append(name);
    }
    throw std::invalid_argument(std::string(key) + " must be one of " + names + ", not \"" + word + "\"");
  }
  std::optional<std::uint32_t> number(std::string_view key, std::uint32_t most) const;
  // An ascending list of positive numbers; empty if the key is absent.
  std::vector<std::uint32_t> sizes(std::string_view key) const;

 private:
  const npl_host& host_;
};

}  // namespace nopal::npu
