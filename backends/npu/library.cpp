#include "backends/npu/library.h"

#include <dlfcn.h>

#include "backends/npu/failure.h"

namespace nopal::npu {

Library::Library(const std::vector<std::string>& names, const std::string& remedy) {
  std::string first_error;
  for (const std::string& name : names) {
    name_ = name;
    // An empty name would open the program itself.
    if (!name.empty()) handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* error = name.empty() ? "the library's name is empty" : dlerror();
    if (first_error.empty() && error != nullptr) first_error = error;
  }
  throw Failure(NPL_UNAVAILABLE, first_error + "; " + remedy);
}

void* Library::address(const char* symbol) const { return dlsym(handle_, symbol); }

void* Library::required_address(const char* symbol) const {
  if (void* found = address(symbol)) return found;
  throw Failure(NPL_UNAVAILABLE, name_ + " lacks " + symbol + ", so it is another library or too old");
}

}  // namespace nopal::npu
