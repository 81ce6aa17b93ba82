// The C API, for the harnesses that go through it.
#pragma once

#include <nopal/nopal.h>

#include <memory>
#include <span>

#include "support/json.h"
#include "tests/fuzz/harness.h"

namespace nopal::fuzz {

// An internal error is an exception that nobody meant to throw.
inline void check(nopal_status status) {
  require(status != NOPAL_INTERNAL_ERROR, fmt::format("no error is internal, as is: {}", nopal_last_error()));
  if (status != NOPAL_OK) throw Error(ErrorKind::kInvalidArgument, nopal_last_error());
}

// Calls a function whose last argument is the place for its output.
template <class Handle, class Function, class... Arguments>
std::shared_ptr<Handle> owned(void (*release)(Handle*), Function function, Arguments... arguments) {
  Handle* handle = nullptr;
  check(function(arguments..., &handle));
  return {handle, release};
}

template <class... Arguments>
Json result_of(Arguments... arguments) {
  return Json::parse(nopal_result_json(owned(nopal_result_free, arguments...).get()));
}

// It has one thread, and keeps nothing on disk unless it is given a home.
inline std::shared_ptr<nopal_runtime> make_runtime(Json options) {
  options.update({{"threads", 1}, {"home", options.value("home", "")}, {"config", ""}});
  return owned(nopal_runtime_free, nopal_runtime_create, dump_json(options).c_str(), nullptr, nullptr);
}

inline std::shared_ptr<nopal_model> open_model(nopal_runtime* runtime, std::span<const std::byte> file) {
  return owned(nopal_model_free, nopal_model_open_memory, runtime, file.data(), file.size(), nullptr);
}

}  // namespace nopal::fuzz
