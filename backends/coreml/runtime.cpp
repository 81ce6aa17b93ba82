#include "backends/coreml/runtime.h"

#include <cerrno>

namespace nopal::coreml {
namespace {

#if defined(__APPLE__)
constexpr bool kIsApple = true;
#else
constexpr bool kIsApple = false;
#endif

constexpr const char* kRemedy = "use a Mac with Apple silicon and macOS 15, or a device with iOS 18, or later";

npu::Failure unavailable(const std::string& reason) { return {NPL_UNAVAILABLE, reason + "; " + kRemedy}; }

npu::Library load(const std::optional<std::string>& library) {
  if (!library && !kIsApple) throw unavailable("Core ML is only on Apple's systems");
  return {{library.value_or(api::kFramework)}, kRemedy};
}

}  // namespace

Runtime::Runtime(const std::optional<std::string>& library) : library_(load(library)) {
  // The newest of the methods.
  if (!find(api::kHasMethod)(find_class_(api::kSetFunction.owner), find_selector_(api::kSetFunction.selector))) {
    throw unavailable("this Core ML is too old for models with several functions");
  }
  if (neural_engine_cores() == 0) throw unavailable("this machine has no Neural Engine");
}

Object Runtime::string(const std::string& text) const {
  if (Object made = send(api::kString, text.c_str())) return made;
  throw std::runtime_error("Core ML takes only names in UTF-8, which " + text + " is not");
}

std::string Runtime::text(Object string) const {
  const char* characters = send(string, api::kCharacters);
  return characters != nullptr ? characters : "";
}

api::Integer Runtime::neural_engine_cores() const {
  const Pool scope = pool();
  Object devices = send(api::kDevices);
  for (api::Size i = 0; i < send(devices, api::kCount); ++i) {
    Object device = send(devices, api::kElement, i);
    if (is_neural_engine(device)) return send(device, api::kCoreCount);
  }
  return 0;
}

std::string Runtime::system_version() const {
  const Pool scope = pool();
  return text(send(send(api::kProcess), api::kSystemVersion));
}

// Core ML's own error codes are vague, so the status comes from the underlying errors.
npu::Failure Runtime::failure(const char* action, Object error) const {
  npl_status status = neural_engine_cores() == 0 ? NPL_DEVICE_LOST : NPL_FAILED;
  std::string reason = std::string("Core ML could not ") + action;
  for (; error != nullptr; error = send(send(error, api::kErrorDetails), api::kLookUp, string(api::kUnderlyingError))) {
    const std::string domain = text(send(error, api::kErrorDomain)), words = text(send(error, api::kErrorText));
    const api::Integer code = send(error, api::kErrorCode);
    if (domain == api::kNeuralEngineDomain) status = NPL_DEVICE_LOST;
    if (domain == api::kPosixDomain && code == ENOMEM) status = NPL_OUT_OF_MEMORY;
    reason.append(": ").append(words, 0, words.find('\n'));
    reason.append(" (").append(domain).append(" ").append(std::to_string(code)).append(")");
  }
  return {status, reason};
}

}  // namespace nopal::coreml
