#include "support/system_library.h"

#include <dlfcn.h>

#include "support/error.h"

namespace nopal {

SystemLibrary::SystemLibrary(const char* name, std::initializer_list<const char*> file_names) : name_(name) {
  std::string first_reason;
  for (const char* file_name : file_names) {
    handle_ = dlopen(file_name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
    const char* reason = dlerror();
    if (first_reason.empty() && reason != nullptr) first_reason = reason;
#ifdef __APPLE__
    // dyld does not search Homebrew's folder for a bare name.
    handle_ = dlopen((std::string("/opt/homebrew/lib/") + file_name).c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
#endif
  }
  fail(ErrorKind::kUnsupported, "this needs {}, which cannot be loaded ({}); install it, or free some memory", name,
       first_reason);
}

void* SystemLibrary::symbol(const char* symbol_name) const {
  if (void* address = dlsym(handle_, symbol_name)) return address;
  fail(ErrorKind::kUnsupported, "this needs a newer {}: this one has no {}", name_, symbol_name);
}

}  // namespace nopal
