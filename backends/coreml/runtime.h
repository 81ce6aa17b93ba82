// Objective-C from plain C++: typed messages, with their errors as exceptions.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <type_traits>

#include "backends/coreml/api.h"
#include "backends/npu/failure.h"
#include "backends/npu/library.h"

namespace nopal::coreml {

using api::Object;
using Retained = std::unique_ptr<api::OpaqueObject, void (*)(Object)>;
using Pool = std::unique_ptr<void, void (*)(void*)>;

// Every object that it returns belongs to the innermost pool.
class Runtime {
 public:
  // `library` stands in for Apple's framework.
  explicit Runtime(const std::optional<std::string>& library);

  Pool pool() const { return {find(api::kPushPool)(), find(api::kPopPool)}; }
  Retained retain(Object object) const { return adopt(object != nullptr ? find(api::kRetain)(object) : nullptr); }
  Retained adopt(Object object) const { return {object, find(api::kRelease)}; }
  // Null on a system that lacks it.
  template <class Signature>
  Object find_class(const api::Method<Signature>& method) const {
    return find_class_(method.owner);
  }

  // `work` must not throw, and must outlive the call to it.
  template <class... Parameters, class Work>
  api::Block<Parameters...> block(const Work& work) const {
    using Block = api::Block<Parameters...>;
    static constexpr api::BlockDescriptor kDescriptor{0, sizeof(Block)};
    const auto invoke = [](Block* self, Parameters... arguments) {
      (*static_cast<const Work*>(self->captured))(arguments...);
    };
    return {library_.require<const void>(api::kStackBlock), 0, 0, invoke, &kDescriptor, &work};
  }

  template <class Result, class... Parameters>
  Result send(Object receiver, const api::Method<Result(Parameters...)>& method,
              std::type_identity_t<Parameters>... arguments) const {
    const auto typed = reinterpret_cast<Result (*)(Object, api::Selector, Parameters...)>(send_);
    try {
      return typed(receiver, find_selector_(method.selector), arguments...);
    } catch (...) {  // an NSException is no std::exception
      throw npu::Failure(NPL_FAILED, std::string(method.selector) + " raised an exception");
    }
  }

  template <class Signature, class... Arguments>
  Object send(const api::ClassMethod<Signature>& method, Arguments... arguments) const {
    return send(find_class_(method.owner), method, arguments...);
  }

  template <class Signature, class... Arguments>
  Object send(const api::Initializer<Signature>& method, Arguments... arguments) const {
    return autorelease_(send(allocate_(find_class_(method.owner)), method, arguments...));
  }

  // For a method that can fail: supplies its last argument.
  template <class... Arguments>
  Object attempt(const char* action, const Arguments&... arguments) const {
    Object error = nullptr;
    if (Object result = send(arguments..., &error)) return result;
    throw failure(action, error);
  }

  Object string(const std::string& text) const;
  std::string text(Object string) const;

  bool is_neural_engine(Object device) const { return send(device, api::kIsA, find_class(api::kCoreCount)); }
  // 0 if there is no Neural Engine.
  api::Integer neural_engine_cores() const;
  std::string system_version() const;

 private:
  template <class Signature>
  Signature* find(const api::Function<Signature>& function) const {
    return library_.require<Signature>(function.name);
  }

  npu::Failure failure(const char* action, Object error) const;

  npu::Library library_;
  // Those that every message needs.
  void (*send_)() = find(api::kSend);
  api::Selector (*find_selector_)(const char*) = find(api::kFindSelector);
  Object (*find_class_)(const char*) = find(api::kFindClass);
  Object (*allocate_)(Object) = find(api::kAllocate);
  Object (*autorelease_)(Object) = find(api::kAutorelease);
};

}  // namespace nopal::coreml
