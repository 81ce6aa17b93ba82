// A plugin's section of the configuration.
#pragma once

#include <nopal/plugin.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace nopal::npu {

class Options {
 public:
  // Throws on a key that is neither the vendor's nor the shared layer's.
  Options(const npl_host& host, std::span<const std::string_view> vendor_keys);

  const npl_host& host() const { return host_; }

  std::optional<std::string> text(std::string_view key) const;
  // An ascending list of positive numbers; empty if the key is absent.
  std::vector<std::uint32_t> sizes(std::string_view key) const;

 private:
  const npl_host& host_;
};

}  // namespace nopal::npu
