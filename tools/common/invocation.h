// One run of one command: its arguments, its console, and the runtime and model that it works with.
#pragma once

#include <functional>
#include <initializer_list>
#include <nopal/nopal.hpp>
#include <optional>
#include <string>

#include "support/json.h"
#include "tools/common/command.h"
#include "tools/common/console.h"

namespace nopal::cli {

class Invocation {
 public:
  template <class Object>
  using Method = std::string (Object::*)(const std::string& request) const;

  Invocation() = default;
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation();

  bool has(const char* key) const { return arguments.contains(key); }
  std::string text(const char* key) const { return arguments.value(key, ""); }
  // Those of the keys that were given, as an object.
  Json pick(std::initializer_list<const char*> keys) const;

  // Both are opened at their first use. They throw after Ctrl-C, so that no new work starts.
  const Runtime& runtime();
  const Model& model();
  Json runtime_options() const;
  // What the configuration file and the flags say, as the file is now.
  Json configuration() const;
  Json call(Method<Runtime> method, const Json& request = Json::object());
  Json call(Method<Model> method, const Json& request = Json::object());

  // Prints the result as JSON with --json, and otherwise as `in_words` puts it.
  void show(const Json& result, const std::function<std::string(const Json&)>& in_words);
  // Prints a line on standard error and, with --json, the `failure` object.
  void report_failure(const std::exception& error);

  Json arguments = Json::object();
  Console console;
  // With --json, a failure prints this object, with `success` and `error` set.
  Json failure = Json::object();

 private:
  void on_event(std::string_view event);

  std::optional<Runtime> runtime_;
  std::optional<Model> model_;
};

// One line that says what went wrong.
std::string describe_failure(const std::exception& error);

}  // namespace nopal::cli
