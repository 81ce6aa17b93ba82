// The Turbo Module that src/native.ts declares: it converts values between JSI and the bridge.
#include "nopal_module.h"

#include <ReactCommon/CxxTurboModuleUtils.h>
#include <ReactCommon/TurboModule.h>

#include <cstring>
#include <set>

#include "bridge.h"

namespace nopal {
namespace {

namespace jsi = facebook::jsi;
namespace react = facebook::react;

// One share of a handle, which the garbage collector drops.
struct Share : jsi::HostObject {
  explicit Share(std::shared_ptr<bridge::Handle> handle) : handle(std::move(handle)) {}
  std::shared_ptr<bridge::Handle> handle;
};

std::shared_ptr<bridge::Handle>& handle_in(jsi::Runtime& engine, const jsi::Value& value) {
  return value.asObject(engine).asHostObject<Share>(engine)->handle;
}

bridge::Value from_js(jsi::Runtime& engine, const jsi::Value& value) {
  if (value.isString()) return value.asString(engine).utf8(engine);
  const jsi::Object object = value.asObject(engine);
  if (!object.isArrayBuffer(engine)) throw jsi::JSError(engine, "expected a string or an ArrayBuffer");
  const jsi::ArrayBuffer buffer = object.getArrayBuffer(engine);
  return bridge::Bytes(buffer.data(engine), buffer.data(engine) + buffer.size(engine));
}

jsi::Value to_js(jsi::Runtime& engine, bridge::Value value) {
  if (const auto* text = std::get_if<std::string>(&value)) return jsi::String::createFromUtf8(engine, *text);
  if (auto* handle = std::get_if<std::shared_ptr<bridge::Handle>>(&value)) {
    return jsi::Object::createFromHostObject(engine, std::make_shared<Share>(std::move(*handle)));
  }
  const auto& values = std::get<bridge::Bytes>(value);
  const size_t size = values.size();
  jsi::Value buffer =
      engine.global().getPropertyAsFunction(engine, "ArrayBuffer").callAsConstructor(engine, static_cast<double>(size));
  if (size > 0) std::memcpy(buffer.asObject(engine).getArrayBuffer(engine).data(engine), values.data(), size);
  return buffer;
}

class Module : public react::TurboModule {
 public:
  explicit Module(std::shared_ptr<react::CallInvoker> invoker) : TurboModule("Nopal", std::move(invoker)) {
    define<&Module::start, 4>("start");
    define<&Module::cancel, 1>("cancel");
    define<&Module::share, 1>("share");
    define<&Module::close, 1>("close");
  }

  // After a reload, nobody is listening.
  ~Module() override {
    for (const auto& target : targets_) {
      if (const auto handle = target.lock()) bridge::cancel(*handle);
    }
  }

 private:
  template <auto kMethod, size_t kCount>
  void define(const char* name) {
    methodMap_[name] = {kCount, [](jsi::Runtime& engine, TurboModule& self, const jsi::Value* arguments, size_t count) {
                          if (count != kCount) throw jsi::JSError(engine, "wrong number of arguments");
                          return (static_cast<Module&>(self).*kMethod)(engine, arguments);
                        }};
  }

  jsi::Value start(jsi::Runtime& engine, const jsi::Value* arguments) {
    const auto target = arguments[1].isNull() ? nullptr : handle_in(engine, arguments[1]);
    std::erase_if(targets_, [](const auto& earlier) { return earlier.expired(); });
    targets_.insert(target);

    const react::AsyncCallback<> callback(engine, arguments[3].asObject(engine).asFunction(engine), jsInvoker_);
    const auto listener = [callback](int status, bridge::Value value) {
      callback.call([status, value = std::move(value)](jsi::Runtime& current, jsi::Function& function) mutable {
        function.call(current, status, to_js(current, std::move(value)));
      });
    };
    bridge::start(arguments[0].asString(engine).utf8(engine), target, from_js(engine, arguments[2]), listener);
    return {};
  }

  jsi::Value cancel(jsi::Runtime& engine, const jsi::Value* arguments) {
    if (const auto& handle = handle_in(engine, arguments[0])) bridge::cancel(*handle);
    return {};
  }

  jsi::Value share(jsi::Runtime& engine, const jsi::Value* arguments) {
    return to_js(engine, handle_in(engine, arguments[0]));
  }

  jsi::Value close(jsi::Runtime& engine, const jsi::Value* arguments) {
    handle_in(engine, arguments[0]).reset();
    return {};
  }

  std::set<std::weak_ptr<bridge::Handle>, std::owner_less<>> targets_;
};

}  // namespace

void register_react_native_module() {
  react::registerCxxModuleToGlobalModuleMap("Nopal",
                                            [](auto invoker) { return std::make_shared<Module>(std::move(invoker)); });
}

}  // namespace nopal
