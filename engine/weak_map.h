#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace nopal::engine {

// Objects by name, each for as long as something else keeps it. Any thread may use it.
template <class Object>
class WeakMap {
 public:
  // It takes the name from any earlier object, which a garbage collector may not have freed yet.
  void add(const std::string& name, const std::shared_ptr<Object>& object) {
    const std::lock_guard lock(mutex_);
    keep(name, object);
  }

  std::shared_ptr<Object> find(const std::string& name) const {
    const std::lock_guard lock(mutex_);
    return objects_.contains(name) ? objects_.at(name).lock() : nullptr;
  }

  // `make` may take minutes, so no lock is held meanwhile. If two threads both make one, the first to finish wins.
  template <class Make>
  std::shared_ptr<Object> find_or_make(const std::string& name, const Make& make) {
    if (std::shared_ptr<Object> found = find(name)) return found;
    std::shared_ptr<Object> made = make();
    const std::lock_guard lock(mutex_);
    if (std::shared_ptr<Object> found = objects_[name].lock()) return found;
    keep(name, made);
    return made;
  }

 private:
  void keep(const std::string& name, const std::shared_ptr<Object>& object) {
    std::erase_if(objects_, [](const auto& entry) { return entry.second.expired(); });
    objects_[name] = object;
  }

  mutable std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Object>> objects_;
};

}  // namespace nopal::engine
