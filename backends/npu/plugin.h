// Presents a vendor's Device through the C ABI.
#pragma once

#include "backends/npu/device.h"

namespace nopal::npu {
namespace detail {

using OpenDevice = std::unique_ptr<Device> (*)(const Options& options);

npl_status open(OpenDevice open_device, std::span<const std::string_view> keys, const npl_host* host,
                npl_backend** backend, npl_device* device, npl_message* message);
// All but `open`.
npl_plugin functions(const char* name, const char* version);

}  // namespace detail

// `kKeys` are the options that the vendor's device reads.
template <class VendorDevice, const auto& kKeys>
npl_plugin make_plugin(const char* name, const char* version) {
  npl_plugin plugin = detail::functions(name, version);
  plugin.open = [](const npl_host* host, npl_backend** backend, npl_device* device, npl_message* message) {
    const detail::OpenDevice open_device = [](const Options& options) -> std::unique_ptr<Device> {
      return std::make_unique<VendorDevice>(options);
    };
    return detail::open(open_device, kKeys, host, backend, device, message);
  };
  return plugin;
}

}  // namespace nopal::npu
