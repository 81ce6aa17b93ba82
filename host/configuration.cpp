#include "host/configuration.h"

#define TOML_HEADER_ONLY 1
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

#include <algorithm>
#include <cmath>

#include "host/spelling.h"
#include "support/error.h"

namespace nopal::host {
namespace {

constexpr std::uint64_t kMegabyte = 1'000'000;
constexpr std::int64_t kMostMegabytes = 100'000'000;

template <class Type>
bool is(const Setting& setting) {
  return std::holds_alternative<Type>(setting.value);
}

const char* hint_for_number(const Setting& setting) { return is<std::string>(setting) ? ", without quotes" : ""; }

// Only the plugin knows which of its options are paths, so this goes by their look.
std::string option_text(const Setting& value) {
  std::string text = value.text();
  std::error_code ignored;
  const bool is_path =
      text.starts_with("./") || text.starts_with("../") ||
      (text.find_first_of("./") != std::string::npos && std::filesystem::exists(value.folder / text, ignored));
  return is_path ? value.beside_file(text) : text;
}

void read_runtime(const Setting& section, Settings& settings) {
  for (const auto& [key, value] :
       section.members({"threads", "plugin_dirs", "plugin_libraries", "probe_timeout_ms", "compile_cache_mb"})) {
    if (key == "threads") settings.threads = value.integer(0, 1024);
    if (key == "probe_timeout_ms") settings.probe_timeout = std::chrono::milliseconds(value.integer(1, 3'600'000));
    if (key == "compile_cache_mb") settings.compile_cache_bytes = value.integer(0, kMostMegabytes) * kMegabyte;
    if (key == "plugin_dirs") {
      for (const std::string& folder : value.strings()) settings.plugin_dirs.emplace_back(value.beside_file(folder));
    }
    if (key == "plugin_libraries") {
      for (const std::string& name : value.strings()) {
        settings.plugin_libraries.push_back(Path(name).has_parent_path() ? value.beside_file(name) : name);
      }
    }
  }
}

LayerPattern read_layers(const Setting& value) {
  const std::string text = value.text();
  try {
    return LayerPattern(text);
  } catch (const Error& error) {
    value.reject(error.what());
  }
}

Pin read_pin(const Setting& section, const std::vector<std::string>& denied) {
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
  return {*layers, backend, phase, section.origin};
}

void read_placement(const Setting& section, Settings& settings) {
  // Keys come in alphabetical order, so `deny` is known before the pins.
  for (const auto& [key, value] : section.members({"goal", "prefer", "deny", "fallback", "pin"})) {
    settings.origins[value.key] = value.origin;
    if (key == "goal") settings.goal = value.one_of({"latency", "energy"}) == "energy" ? Goal::kEnergy : Goal::kLatency;
    if (key == "prefer") settings.prefer = value.strings();
    if (key == "deny") settings.deny = value.strings();
    if (key == "fallback") settings.fallback = value.boolean();
    if (key == "pin") {
      for (const Setting& pin : value.items()) settings.pins.push_back(read_pin(pin, settings.deny));
    }
  }
}

void read_backend(const std::string& name, const Setting& section, Settings& settings) {
  settings.origins[section.key] = section.origin;
  BackendOptions& options = settings.backend_options[name];
  for (const auto& [key, value] : section.members()) {
    settings.origins[value.key] = value.origin;
    if (key == "memory_mb") {
      settings.backend_policies[name].memory_bytes = value.integer(1, kMostMegabytes) * kMegabyte;
    } else if (key == "verify") {
      settings.backend_policies[name].verify = value.boolean();
    } else {
      options[key] = option_text(value);
    }
  }
}

void copy_node(const toml::node& node, const Path& file, Setting& setting) {
  setting.origin = fmt::format("{}:{}", file.string(), node.source().begin.line);
  if (const toml::table* table = node.as_table()) {
    setting.value = Setting::Section();
    for (const auto& [name, member] : *table) copy_node(member, file, setting.add(name.str()));
  } else if (const toml::array* array = node.as_array()) {
    setting.value = Setting::List();
    for (const toml::node& item : *array) copy_node(item, file, setting.add(""));
  }
  if (node.is_boolean()) setting.value = node.as_boolean()->get();
  if (node.is_integer()) setting.value = node.as_integer()->get();
  if (node.is_floating_point()) setting.value = node.as_floating_point()->get();
  if (node.is_string()) setting.value = node.as_string()->get();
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

Setting& Setting::add(std::string_view child_name) {
  const char* dot = key.empty() || child_name.empty() ? "" : ".";
  return children.emplace_back(Setting{std::string(child_name), key + dot + std::string(child_name), origin, folder});
}

void Setting::reject(std::string_view problem) const {
  std::string line = fmt::format("{}: {}: {}", origin, key, problem);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  throw Error(ErrorKind::kInvalidArgument, line);
}

Setting::Members Setting::members() const {
  if (!is<Section>(*this)) reject(fmt::format("expected a section, written [{}]", key));
  Members result;
  for (const Setting& child : children) result.emplace_back(child.name, child);
  return result;
}

Setting::Members Setting::members(const Names& known) const {
  Members result = members();
  for (const Setting& child : children) {
    if (std::ranges::count(known, child.name) == 0) child.reject("unknown key" + suggest(child.name, known));
  }
  return result;
}

std::vector<Setting> Setting::items() const { return is<List>(*this) ? children : std::vector<Setting>{*this}; }

bool Setting::boolean() const {
  if (!is<bool>(*this)) reject("expected true or false, without quotes");
  return std::get<bool>(value);
}

std::int64_t Setting::integer(std::int64_t min, std::int64_t max) const {
  const auto* whole = std::get_if<std::int64_t>(&value);
  if (whole == nullptr || *whole < min || *whole > max) {
    reject(fmt::format("expected a whole number from {} to {}{}", min, max, hint_for_number(*this)));
  }
  return *whole;
}

double Setting::number(double min, double max) const {
  double result = NAN;
  if (is<double>(*this)) result = std::get<double>(value);
  if (is<std::int64_t>(*this)) result = static_cast<double>(std::get<std::int64_t>(value));
  if (result >= min && result <= max) return result;
  reject(fmt::format("expected a number from {} to {}{}", min, max, hint_for_number(*this)));
}

std::string Setting::string() const {
  if (!is<std::string>(*this) || std::get<std::string>(value).empty()) reject("expected some text in quotes");
  return std::get<std::string>(value);
}

std::vector<std::string> Setting::strings() const {
  std::vector<std::string> result;
  for (const Setting& item : items()) result.push_back(item.string());
  return result;
}

std::string Setting::one_of(const Names& choices) const {
  std::string word = string();
  if (std::ranges::count(choices, word) == 0) reject(fmt::format("\"{}\" is unknown{}", word, suggest(word, choices)));
  return word;
}

std::string Setting::text() const {
  if (is<std::string>(*this)) return std::get<std::string>(value);
  if (is<bool>(*this)) return boolean() ? "true" : "false";
  if (is<std::int64_t>(*this)) return std::to_string(std::get<std::int64_t>(value));
  if (is<double>(*this)) return fmt::format("{}", std::get<double>(value));
  if (!is<List>(*this)) reject("expected text, a number, true, false or a list of those");
  std::string joined;
  for (const Setting& item : children) joined += (joined.empty() ? "" : ",") + item.text();
  return joined;
}

Settings read_configuration(const Path& path, const std::map<std::string_view, SectionReader>& other_sections) {
  Setting root{.folder = std::filesystem::absolute(path).parent_path()};
  copy_node(parse(path), path, root);
  std::vector<std::string_view> known = {"runtime", "placement", "backends"};
  for (const auto& [name, reader] : other_sections) known.push_back(name);

  Settings settings;
  for (const auto& [key, section] : root.members(known)) {
    if (key == "runtime") read_runtime(section, settings);
    if (key == "placement") read_placement(section, settings);
    if (key == "backends") {
      for (const auto& [name, backend] : section.members()) read_backend(name, backend, settings);
    }
    if (other_sections.contains(key)) other_sections.at(key)(section);
  }
  return settings;
}

}  // namespace nopal::host
