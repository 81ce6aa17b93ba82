#include "host/configuration.h"

#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>

#include "host/spelling.h"
#include "support/error.h"

namespace nopal::host {
namespace {

using Names = std::initializer_list<std::string_view>;

constexpr std::uint64_t kMegabyte = 1'000'000;
constexpr std::int64_t kMostMegabytes = 100'000'000;

// A value of the file, which knows its place there.
class Value {
 public:
  Value(const toml::node& node, const Path& file, std::string key) : node_(node), file_(file), key_(std::move(key)) {}

  const std::string& key() const { return key_; }
  std::string origin() const { return fmt::format("{}:{}", file_.string(), node_.source().begin.line); }
  Path folder() const { return std::filesystem::absolute(file_).parent_path(); }

  [[noreturn]] void reject(std::string_view problem) const {
    std::string line = fmt::format("{}: {}: {}", origin(), key_, problem);
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
    throw Error(ErrorKind::kInvalidArgument, line);
  }

  std::vector<std::pair<std::string, Value>> members() const {
    if (!node_.is_table()) reject(fmt::format("expected a section, written [{}]", key_));
    std::vector<std::pair<std::string, Value>> result;
    for (const auto& [name, node] : *node_.as_table()) {
      result.emplace_back(name.str(),
                          Value(node, file_, fmt::format("{}{}{}", key_, key_.empty() ? "" : ".", name.str())));
    }
    return result;
  }

  std::vector<std::pair<std::string, Value>> members(Names known) const {
    auto result = members();
    for (const auto& [name, value] : result) {
      if (std::ranges::count(known, name) == 0) value.reject("unknown key" + suggest(name, known));
    }
    return result;
  }

  // One value counts as a list of one.
  std::vector<Value> items() const {
    if (!node_.is_array()) return {*this};
    std::vector<Value> result;
    for (const toml::node& item : *node_.as_array()) result.emplace_back(item, file_, key_);
    return result;
  }

  bool boolean() const {
    if (!node_.is_boolean()) reject("expected true or false, without quotes");
    return node_.as_boolean()->get();
  }

  std::int64_t integer(std::int64_t min, std::int64_t max) const {
    const auto* number = node_.as_integer();
    if (number == nullptr || number->get() < min || number->get() > max) {
      reject(fmt::format("expected a whole number from {} to {}{}", min, max,
                         node_.is_string() ? ", without quotes" : ""));
    }
    return number->get();
  }

  std::string string() const {
    if (!node_.is_string() || node_.as_string()->get().empty()) reject("expected some text in quotes");
    return node_.as_string()->get();
  }

  std::vector<std::string> strings() const {
    std::vector<std::string> result;
    for (const Value& item : items()) result.push_back(item.string());
    return result;
  }

  std::string one_of(Names choices) const {
    std::string word = string();
    if (std::ranges::count(choices, word) == 0)
      reject(fmt::format("\"{}\" is unknown{}", word, suggest(word, choices)));
    return word;
  }

  // A string, number or boolean, or a list of them joined by commas.
  std::string text() const {
    if (node_.is_string()) return node_.as_string()->get();
    if (node_.is_boolean()) return boolean() ? "true" : "false";
    if (node_.is_integer()) return std::to_string(node_.as_integer()->get());
    if (node_.is_floating_point()) return fmt::format("{}", node_.as_floating_point()->get());
    if (!node_.is_array()) reject("expected text, a number, true, false or a list of those");
    std::string joined;
    for (const Value& item : items()) joined += (joined.empty() ? "" : ",") + item.text();
    return joined;
  }

 private:
  const toml::node& node_;
  const Path& file_;
  std::string key_;
};

std::string beside_file(const Value& value, const std::string& path) {
  return (value.folder() / path).lexically_normal().string();
}

// Only the plugin knows which of its options are paths, so this goes by their look.
std::string option_text(const Value& value) {
  std::string text = value.text();
  std::error_code ignored;
  const bool is_path =
      text.starts_with("./") || text.starts_with("../") ||
      (text.find_first_of("./") != std::string::npos && std::filesystem::exists(value.folder() / text, ignored));
  return is_path ? beside_file(value, text) : text;
}

void read_runtime(const Value& section, Settings& settings) {
  for (const auto& [key, value] :
       section.members({"threads", "plugin_dirs", "plugin_libraries", "probe_timeout_ms", "compile_cache_mb"})) {
    if (key == "threads") settings.threads = value.integer(0, 1024);
    if (key == "probe_timeout_ms") settings.probe_timeout = std::chrono::milliseconds(value.integer(1, 3'600'000));
    if (key == "compile_cache_mb") settings.compile_cache_bytes = value.integer(0, kMostMegabytes) * kMegabyte;
    if (key == "plugin_dirs") {
      for (const std::string& folder : value.strings()) settings.plugin_dirs.emplace_back(beside_file(value, folder));
    }
    if (key == "plugin_libraries") {
      for (const std::string& name : value.strings()) {
        settings.plugin_libraries.push_back(Path(name).has_parent_path() ? beside_file(value, name) : name);
      }
    }
  }
}

LayerPattern read_layers(const Value& value) {
  const std::string text = value.text();
  try {
    return LayerPattern(text);
  } catch (const Error& error) {
    value.reject(error.what());
  }
}

Pin read_pin(const Value& section, const std::vector<std::string>& denied) {
  std::optional<LayerPattern> layers;
  std::optional<Phase> phase;
  std::string backend;
  for (const auto& [key, value] : section.members({"layers", "phase", "backend"})) {
    if (key == "layers") layers = read_layers(value);
    if (key == "phase") phase = value.one_of({"prefill", "decode"}) == "prefill" ? Phase::kPrefill : Phase::kDecode;
    if (key == "backend") {
      backend = value.string();
      if (std::ranges::count(denied, backend) > 0) value.reject(fmt::format("{} is also in placement.deny", backend));
    }
  }
  if (!layers || backend.empty())
    section.reject(fmt::format("the key \"{}\" is missing", layers ? "backend" : "layers"));
  return {*layers, backend, phase, section.origin()};
}

void read_placement(const Value& section, Settings& settings) {
  // Keys come in alphabetical order, so `deny` is known before the pins.
  for (const auto& [key, value] : section.members({"goal", "prefer", "deny", "fallback", "pin"})) {
    settings.origins[value.key()] = value.origin();
    if (key == "goal") settings.goal = value.one_of({"latency", "energy"}) == "energy" ? Goal::kEnergy : Goal::kLatency;
    if (key == "prefer") settings.prefer = value.strings();
    if (key == "deny") settings.deny = value.strings();
    if (key == "fallback") settings.fallback = value.boolean();
    if (key == "pin") {
      for (const Value& pin : value.items()) settings.pins.push_back(read_pin(pin, settings.deny));
    }
  }
}

void read_backend(const std::string& name, const Value& section, Settings& settings) {
  settings.origins[section.key()] = section.origin();
  BackendOptions& options = settings.backend_options[name];
  for (const auto& [key, value] : section.members()) {
    settings.origins[value.key()] = value.origin();
    if (key == "memory_mb") {
      settings.backend_policies[name].memory_bytes = value.integer(1, kMostMegabytes) * kMegabyte;
    } else if (key == "verify") {
      settings.backend_policies[name].verify = value.boolean();
    } else {
      options[key] = option_text(value);
    }
  }
}

toml::table parse(const Path& path) {
  const std::string text = read_file(path);
  if (text.find('\0') != std::string::npos) {
    fail(ErrorKind::kInvalidArgument, "{} is not UTF-8 text; save it as UTF-8", path.string());
  }
  try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    fail(ErrorKind::kInvalidArgument, "{}:{}: not valid TOML: {}", path.string(), error.source().begin.line,
         error.description());
  }
}

}  // namespace

Settings read_configuration(const Path& path) {
  const toml::table root = parse(path);
  Settings settings;
  for (const auto& [key, section] : Value(root, path, "").members({"runtime", "placement", "backends", "router"})) {
    if (key == "runtime") read_runtime(section, settings);
    if (key == "placement") read_placement(section, settings);
    if (key == "backends") {
      for (const auto& [name, backend] : section.members()) read_backend(name, backend, settings);
    }
    if (key == "router")
      section.reject("not supported by this version, which runs every request on the device; remove it");
  }
  return settings;
}

}  // namespace nopal::host
