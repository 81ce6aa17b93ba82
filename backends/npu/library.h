// A vendor's shared library, loaded at run time.
#pragma once

#include <string>
#include <vector>

namespace nopal::npu {

// It is never unloaded: drivers leave threads and exit handlers behind.
class Library {
 public:
  // Takes the first that loads. If none does, the plugin is unavailable, with `remedy` in the reason.
  Library(const std::vector<std::string>& names, const std::string& remedy);

  // This library if it has `symbol`, itself or through its dependencies. Otherwise loads the library `name`.
  Library or_load(const char* symbol, const char* name) const {
    return address(symbol) != nullptr ? *this : Library({name}, "");
  }

  // Null if the library lacks it.
  template <class Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol));
  }

  // Without it the plugin is unavailable.
  template <class Function>
  Function* require(const char* symbol) const {
    return reinterpret_cast<Function*>(required_address(symbol));
  }

 private:
  void* address(const char* symbol) const;
  void* required_address(const char* symbol) const;

  std::string name_;
  void* handle_ = nullptr;
};

}  // namespace nopal::npu
