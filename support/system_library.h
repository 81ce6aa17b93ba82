// Libraries that are loaded on first use. Linking them would cost every start milliseconds and megabytes, though
// most starts use none of them. A phone has none to load, so there NOPAL_LINK_DEPENDENCIES links them instead.
#pragma once

#include <initializer_list>

namespace nopal {

// NOLINTBEGIN(bugprone-macro-parentheses)
#ifdef NOPAL_LINK_DEPENDENCIES

struct SystemLibrary {
  SystemLibrary(const char* /*name*/, std::initializer_list<const char*> /*file_names*/) {}
};

#define NOPAL_IMPORT(library, function) decltype(&::function) function = &::function

#else

// Never unloaded: these libraries leave threads and exit handlers behind.
class SystemLibrary {
 public:
  // Loads the first of `file_names` that the system has.
  SystemLibrary(const char* name, std::initializer_list<const char*> file_names);
  void* symbol(const char* symbol_name) const;

 private:
  const char* name_;
  void* handle_ = nullptr;
};

// Declares a member with the name and the type of a C function, found in `library`.
#define NOPAL_IMPORT(library, function) \
  decltype(&::function) function = reinterpret_cast<decltype(&::function)>((library).symbol(#function))

#endif
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace nopal
