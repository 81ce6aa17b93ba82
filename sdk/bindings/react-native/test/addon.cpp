// As cpp/nopal_module.cpp, but for Node, so that the tests can run the TypeScript and the bridge there.
#include <node_api.h>

#include <algorithm>
#include <array>

#include "../cpp/bridge.h"

namespace {

namespace bridge = nopal::bridge;
using Share = std::shared_ptr<bridge::Handle>;

struct Message {
  int status;
  bridge::Value value;
  napi_threadsafe_function queue;
};

std::array<napi_value, 4> arguments_of(napi_env env, napi_callback_info call) {
  std::array<napi_value, 4> arguments{};
  size_t count = arguments.size();
  napi_get_cb_info(env, call, &count, arguments.data(), nullptr, nullptr);
  return arguments;
}

Share* share_in(napi_env env, napi_value value) {
  void* share = nullptr;
  napi_get_value_external(env, value, &share);
  return static_cast<Share*>(share);
}

bridge::Value from_js(napi_env env, napi_value value) {
  size_t size = 0;
  if (napi_get_value_string_utf8(env, value, nullptr, 0, &size) == napi_ok) {
    std::string text(size, '\0');
    napi_get_value_string_utf8(env, value, text.data(), size + 1, nullptr);
    return text;
  }
  void* bytes = nullptr;
  napi_get_arraybuffer_info(env, value, &bytes, &size);
  return bridge::Bytes(static_cast<std::uint8_t*>(bytes), static_cast<std::uint8_t*>(bytes) + size);
}

napi_value to_js(napi_env env, const bridge::Value& value) {
  napi_value result = nullptr;
  if (const auto* text = std::get_if<std::string>(&value)) {
    napi_create_string_utf8(env, text->data(), text->size(), &result);
  } else if (const auto* values = std::get_if<bridge::Bytes>(&value)) {
    void* bytes = nullptr;
    napi_create_arraybuffer(env, values->size(), &bytes, &result);
    std::copy(values->begin(), values->end(), static_cast<std::uint8_t*>(bytes));
  } else {
    const auto drop = [](auto /*env*/, void* share, void* /*hint*/) { delete static_cast<Share*>(share); };
    napi_create_external(env, new Share(std::get<Share>(value)), drop, nullptr, &result);
  }
  return result;
}

void deliver(napi_env env, napi_value listener, void* /*context*/, void* data) {
  std::unique_ptr<Message> message(static_cast<Message*>(data));
  if (env == nullptr) return;
  // A runtime's events must not keep Node from ending.
  if (message->status != bridge::kPiece) napi_unref_threadsafe_function(env, message->queue);
  std::array<napi_value, 2> arguments{nullptr, to_js(env, message->value)};
  napi_create_int32(env, message->status, arguments.data());
  message.reset();
  napi_call_function(env, listener, listener, arguments.size(), arguments.data(), nullptr);
}

// The queue is never released, since Node may destroy it before the last handle.
napi_value start(napi_env env, napi_callback_info call) {
  const auto [name, target, input, listener] = arguments_of(env, call);
  napi_threadsafe_function queue = nullptr;
  napi_create_threadsafe_function(env, listener, nullptr, name, 0, 1, nullptr, nullptr, nullptr, deliver, &queue);
  const Share* share = share_in(env, target);
  bridge::start(std::get<std::string>(from_js(env, name)), share != nullptr ? *share : nullptr, from_js(env, input),
                [queue](int status, bridge::Value value) {
                  napi_call_threadsafe_function(queue, new Message{status, std::move(value), queue},
                                                napi_tsfn_blocking);
                });
  return nullptr;
}

napi_value cancel(napi_env env, napi_callback_info call) {
  if (const Share& handle = *share_in(env, arguments_of(env, call)[0])) bridge::cancel(*handle);
  return nullptr;
}

napi_value share(napi_env env, napi_callback_info call) {
  return to_js(env, *share_in(env, arguments_of(env, call)[0]));
}

napi_value close(napi_env env, napi_callback_info call) {
  share_in(env, arguments_of(env, call)[0])->reset();
  return nullptr;
}

}  // namespace

NAPI_MODULE_INIT() {
  for (const auto& [name, function] : {std::pair<const char*, napi_callback>{"start", start},
                                       {"cancel", cancel},
                                       {"share", share},
                                       {"close", close}}) {
    napi_value method = nullptr;
    napi_create_function(env, name, NAPI_AUTO_LENGTH, function, nullptr, &method);
    napi_set_named_property(env, exports, name, method);
  }
  return exports;
}
