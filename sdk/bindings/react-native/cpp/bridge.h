// The C API as asynchronous calls by name. It knows no JavaScript engine.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace nopal::bridge {

// One of the C API's, which is freed with its last share.
struct Handle;

using Bytes = std::vector<std::uint8_t>;
using Value = std::variant<std::string, Bytes, std::shared_ptr<Handle>>;

// Gets any pieces, and then a value or a message with the call's status, on any thread. A new runtime goes on sending
// its events as pieces.
using Listener = std::function<void(int status, Value value)>;
constexpr int kPiece = -1;

// Makes the call on a thread of its own. A null `target` is one that has been closed.
void start(std::string name, std::shared_ptr<Handle> target, Value input, Listener listener);

void cancel(const Handle& handle);

}  // namespace nopal::bridge
