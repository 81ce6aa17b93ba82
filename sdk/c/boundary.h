// What every function of the C API does on its way in and out.
#pragma once

#include <nopal/nopal.h>

#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "engine/file_check.h"
#include "support/json.h"
#include "support/required.h"

struct nopal_result {
  std::string json;
};

namespace nopal::sdk {

// Turns the exception that is being handled into a status and this thread's last error.
nopal_status report_exception() noexcept;

template <class Work>
nopal_status guard(const Work& work) noexcept {
  try {
    engine::run_with_file_check(std::cref(work));
    return NOPAL_OK;
  } catch (...) {
    return report_exception();
  }
}

// `work` returns the JSON of the result.
template <class Work>
nopal_status respond(nopal_result** result, const Work& work) noexcept {
  if (result != nullptr) *result = nullptr;
  std::unique_ptr<nopal_result> made;
  const nopal_status status = guard([&] {
    const Json value = work();
    if (result != nullptr) made = std::make_unique<nopal_result>(nopal_result{dump_json(value)});
  });
  if (status == NOPAL_OK && result != nullptr) *result = made.release();
  return status;
}

// `work` returns the object behind the new handle.
template <class Handle, class Work>
nopal_status create(Handle** handle, const Work& work) noexcept {
  std::unique_ptr<Handle> made;
  const nopal_status status = guard([&] {
    *required(handle, "the place for the new handle") = nullptr;
    made = std::make_unique<Handle>(Handle{work()});
  });
  if (status == NOPAL_OK) *handle = made.release();
  return status;
}

// A call holds its own share of the object, so that a callback may free the handle.
template <class Handle>
auto share(const Handle* handle) {
  return required(handle, "the handle")->object;
}

// A caller's JSON object, parsed and free of unknown keys.
class Request {
 public:
  Request(const char* text, const char* what, std::initializer_list<std::string_view> keys);
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;

  const JsonFields* operator->() const { return &fields_; }
  const JsonFields& operator*() const { return fields_; }

 private:
  Json json_;
  JsonFields fields_;
};

// For calls whose request has no keys yet.
void require_empty(const char* text, const char* what);

}  // namespace nopal::sdk
