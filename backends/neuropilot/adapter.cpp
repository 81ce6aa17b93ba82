#include "backends/neuropilot/adapter.h"

#include <algorithm>

#include "backends/npu/failure.h"

namespace nopal::neuropilot {
namespace {

// Every chip with an APU is an Arm. MediaTek's library for other machines can compile networks, but not run them.
#if defined(__aarch64__) || defined(__arm__)
constexpr bool kIsArm = true;
#else
constexpr bool kIsArm = false;
#endif

bool prefers_revised_library() {
  try {
    std::int32_t number = 0;
    const auto get = npu::Library({api::kHelperLibrary}, "").require<api::GetMagicNumber>(api::kGetMagicNumber);
    return get(&number) == api::Result::kSuccess && number >= api::kRevisedFrom;
  } catch (const npu::Failure&) {
    return false;
  }
}

npu::Library load(const std::optional<std::string>& library) {
  const std::string remedy =
      "on a MediaTek device, declare the Neuron adapter in the app's manifest, or name it in "
      "backends.neuropilot.library";
  if (library) return {{*library}, remedy};
  if (!kIsArm) throw npu::Failure(NPL_UNAVAILABLE, "this machine has no MediaTek APU; " + remedy);
  std::vector<std::string> names(std::begin(api::kLibraries), std::end(api::kLibraries));
  if (prefers_revised_library()) names.insert(names.begin(), api::kRevisedLibrary);
  return {names, remedy};
}

}  // namespace

Adapter::Adapter(const std::optional<std::string>& library) : library_(load(library)) {
  call(api::kGetVersion, &version_);
  if (!has(api::kCountDevices)) return;
  api::Count count = 0;
  call(api::kCountDevices, &count);
  for (api::Count i = 0; i < count; ++i) {
    api::Device* device = nullptr;
    const char* name = "";
    call(api::kGetDevice, i, &device);
    call(api::kGetDeviceName, device, &name);
    devices_.emplace_back(name);
  }
}

std::string Adapter::describe() const {
  std::string text = "Neuron " + std::to_string(version_.major) + "." + std::to_string(version_.minor) + "." +
                     std::to_string(version_.patch);
  for (const std::string& device : devices_) text.append(", ").append(device);
  return text;
}

bool Adapter::has_apu() const {
  const auto is_apu = [](const std::string& name) { return name.find(api::kAcceleratorName) != std::string::npos; };
  return kIsArm && (!has(api::kCountDevices) || std::ranges::any_of(devices_, is_apu));
}

void Adapter::check(api::Result result, const char* function) {
  const auto failure = [&](npl_status status, const char* meaning) {
    return npu::Failure(status, function + (" gave error " + std::to_string(static_cast<int>(result))) + meaning);
  };
  using enum api::Result;
  switch (result) {
    case kSuccess: return;
    case kOutOfMemory: throw failure(NPL_OUT_OF_MEMORY, ": out of memory");
    case kExhaustedForNow: throw failure(NPL_BUSY, ": the APU has no resources free now");
    case kExhaustedForGood: throw failure(NPL_OUT_OF_MEMORY, ": the APU has no resources left");
    case kNoDevice: throw failure(NPL_DEVICE_LOST, ": the APU is not available");
    case kDriverDied: throw failure(NPL_DEVICE_LOST, ": the APU's driver died");
    case kBadVersion: throw failure(NPL_UNAVAILABLE, ": the adapter does not fit the driver; use the device's own");
    case kLateForNow: throw failure(NPL_BUSY, ": the APU is too busy to meet its deadline");
    case kLateForGood: throw failure(NPL_FAILED, ": the APU missed its deadline");
    case kBadData: throw failure(NPL_FAILED, ": the adapter refuses its arguments");
    default: throw failure(NPL_FAILED, "");
  }
}

}  // namespace nopal::neuropilot
