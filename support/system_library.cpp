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
  }
  // The loader gives only words. These are glibc's for a library that is there.
  const bool is_unmapped = first_reason.find(" map ") != std::string::npos;
  fail(ErrorKind::kUnsupported, "this needs {}, which cannot be loaded ({}); {}", name, first_reason,
       is_unmapped ? "there may be too little memory" : "install it");
}

void* SystemLibrary::symbol(const char* symbol_name) const {
  if (void* address = dlsym(handle_, symbol_name)) return address;
  fail(ErrorKind::kUnsupported, "this needs a newer {}: this one has no {}", name_, symbol_name);
}

}  // namespace nopal
