// Qualcomm's library: its functions, with their errors as exceptions.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backends/npu/library.h"
#include "backends/qnn/api.h"

namespace nopal::qnn {

// Every Snapdragon is an Arm, so on any other machine the library is the emulator.
#if defined(__aarch64__)
constexpr bool kIsEmulator = false;
#else
constexpr bool kIsEmulator = true;
#endif

using Owned = std::unique_ptr<void, std::function<void(api::Handle)>>;

class Driver {
 public:
  explicit Driver(const std::optional<std::string>& library);

  // What the library logs goes into the message of the call that fails.
  static api::Logger note_error;
  // Throws the failure that a status other than 0 stands for.
  static void check(api::Status status, const char* function);

  const npu::Library& library() const { return library_; }

  template <class... Parameters>
  auto find(const api::Function<Parameters...>& function) const {
    return function.in(*provider_);
  }

  template <class... Parameters, class... Arguments>
  void call(const api::Function<Parameters...>& function, Arguments... arguments) const {
    forget_error();
    check(function.in(*provider_)(arguments...), function.name);
  }

  // `free` takes the handle, and then `arguments`. If it fails there is nothing more to do.
  template <class Free, class... Arguments>
  Owned own(api::Handle handle, const Free& free, Arguments... arguments) const {
    return {handle, [function = free.in(*provider_), arguments...](api::Handle h) { function(h, arguments...); }};
  }

 private:
  static void forget_error();

  npu::Library library_;
  const api::Provider* provider_ = nullptr;
};

}  // namespace nopal::qnn
