// Runs a script on React Native's JavaScriptCore runtime, with the real module as `nopal`, until it calls `finish`.
#include <JSCRuntime.h>
#include <ReactCommon/CxxTurboModuleUtils.h>

#include <condition_variable>
#include <deque>
#include <iostream>

#include "../cpp/nopal_module.h"

namespace {

namespace jsi = facebook::jsi;
namespace react = facebook::react;

class Queue : public react::CallInvoker {
 public:
  void invokeAsync(react::CallFunc&& task) noexcept override {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
    changed_.notify_one();
  }

  void invokeSync(react::CallFunc&& /*task*/) override { throw std::logic_error("the module must not block"); }

  react::CallFunc take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !tasks_.empty(); });
    react::CallFunc task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<react::CallFunc> tasks_;
};

}  // namespace

int main(int /*count*/, char** arguments) {
  const auto queue = std::make_shared<Queue>();
  const auto owner = facebook::jsc::makeJSCRuntime();
  jsi::Runtime& engine = *owner;
  nopal::register_react_native_module();
  const auto module = react::globalExportedCxxTurboModuleMap().at("Nopal")(queue);
  engine.global().setProperty(engine, "nopal", jsi::Object::createFromHostObject(engine, module));

  bool is_finished = false;
  const auto finish = [&](jsi::Runtime& /*engine*/, const jsi::Value& /*self*/, const jsi::Value* values,
                          size_t /*count*/) {
    std::cout << values[0].toString(engine).utf8(engine);
    is_finished = true;
    return jsi::Value();
  };
  engine.global().setProperty(
      engine, "finish",
      jsi::Function::createFromHostFunction(engine, jsi::PropNameID::forAscii(engine, "finish"), 1, finish));

  engine.evaluateJavaScript(std::make_shared<jsi::StringBuffer>(arguments[1]), "script");
  while (!is_finished) queue->take()(engine);
  react::LongLivedObjectCollection::get(engine).clear();
}
