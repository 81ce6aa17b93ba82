// MediaTek's library: its functions, with their errors as exceptions.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "backends/neuropilot/api.h"
#include "backends/npu/library.h"

namespace nopal::neuropilot {

template <class Handle>
using Owned = std::unique_ptr<Handle, void (*)(Handle*)>;

class Adapter {
 public:
  explicit Adapter(const std::optional<std::string>& library);

  const npu::Library& library() const { return library_; }
  api::Version version() const { return version_; }
  std::string describe() const;
  // False for a stand-in, and for an adapter that would use only the CPU.
  bool has_apu() const;

  template <class... Parameters>
  bool has(const api::Function<Parameters...>& function) const {
    return library_.find<void()>(function.name) != nullptr;
  }

  template <class... Parameters>
  void call(const api::Function<Parameters...>& function, std::type_identity_t<Parameters>... arguments) const {
    check(library_.require<api::Result(Parameters...)>(function.name)(arguments...), function.name);
  }

  // Calls a function whose last parameter receives a new handle.
  template <class Handle, class Create, class... Arguments>
  Owned<Handle> create(const api::Free<Handle>& free, const Create& function, Arguments... arguments) const {
    Handle* handle = nullptr;
    call(function, arguments..., &handle);
    return own(free, handle);
  }

  template <class Handle>
  Owned<Handle> own(const api::Free<Handle>& free, Handle* handle) const {
    return {handle, library_.require<void(Handle*)>(free.name)};
  }

 private:
  static void check(api::Result result, const char* function);

  npu::Library library_;
  api::Version version_{};
  std::vector<std::string> devices_;  // empty if the adapter cannot list them
};

}  // namespace nopal::neuropilot
