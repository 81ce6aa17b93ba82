#include "engine/settings.h"

#include <algorithm>

#include "host/config/configuration.h"
#include "hub/store.h"
#include "models/layer_groups.h"
#include "router/settings.h"
#include "support/encoding.h"
#include "support/error.h"
#include "support/json.h"
#include "support/setting.h"

namespace nopal::engine {
namespace {

// A name becomes a file's name in the home, and a model's id in the server.
void check_name(const std::string& name, const Setting& section) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
  if (name.empty() || name.size() > 64 || name[0] == '.' || name.find_first_not_of(kAllowed) != std::string::npos) {
    section.reject(R"(a name has up to 64 letters, digits, "-", "_" and ".", and does not start with ".")");
  }
}

// Such a file may be missing on a device whose home was prepared.
std::string read_source(const Setting& value) {
  const std::string name = value.string();
  const bool is_file = (name.ends_with(".cact") || name.ends_with(".gguf")) && name.find(':') == std::string::npos;
  return is_file ? value.beside_file(name) : value.name_or_path();
}

ModelSettings read_model(const Setting& section, host::Settings& host) {
  Setting::Names known = {"source", "context", "draft_model", "pin", "preload"};
  for (const text::SamplingOption& option : text::kSamplingOptions) known.emplace_back(option.name);
  ModelSettings model;
  for (const auto& [key, value] : section.members(known)) {
    if (key == "source") model.source = read_source(value);
    if (key == "context") model.context = value.integer(2, INT32_MAX);
    if (key == "draft_model") model.draft_model = value.text().empty() ? "" : read_source(value);
    if (key == "pin") model.pins = host::read_pins(value, host);
    if (key == "preload") model.preload = value.boolean();
    for (const text::SamplingOption& option : text::kSamplingOptions) {
      if (key != option.name) continue;
      model.sampling.push_back({&option, option.is_integer() ? value.integer(option.min, option.max)
                                                             : value.number(option.min, option.max)});
    }
  }
  if (model.source.empty()) section.reject(R"(the key "source" is missing)");
  return model;
}

IndexSettings read_index(const Setting& section) {
  IndexSettings index;
  for (const auto& [key, value] : section.members({"path", "model", "encoding"})) {
    if (key == "path") index.path = value.beside_file(value.string());
    if (key == "model") index.model = read_source(value);
    if (key != "encoding") continue;
    index.encoding = value.string();
    try {
      require_known_encoding(index.encoding);
    } catch (const Error& error) {
      value.reject(error.what());
    }
  }
  if (index.path.empty() || index.model.empty()) {
    section.reject(fmt::format(R"(the key "{}" is missing)", index.path.empty() ? "path" : "model"));
  }
  return index;
}

// Sections come in alphabetical order, so the indexes are known by now.
void read_server(const Setting& section, Settings& settings) {
  ServerSettings& server = settings.server;
  for (const auto& [key, value] : section.members({"host", "port", "api_key_env", "allow_hosts", "allow_origins",
                                                   "parallel", "queue", "index", "stall_seconds"})) {
    if (key == "host") server.host = value.string();
    if (key == "port") server.port = value.integer(0, 65535);
    if (key == "api_key_env") server.api_key_env = value.string();
    if (key == "allow_hosts") server.allow_hosts = value.strings();
    if (key == "allow_origins") server.allow_origins = value.strings();
    if (key == "parallel") server.parallel = value.integer(1, 256);
    if (key == "queue") server.queue = value.integer(0, 256);
    if (key == "stall_seconds") server.stall_seconds = value.number(0.1, 86400);
    if (key != "index") continue;
    server.index = value.string();
    if (!settings.indexes.contains(*server.index)) value.reject(fmt::format("there is no [indexes.{}]", *server.index));
  }
}

Log read_log(const Setting& section) {
  Log log{Log::kInfo};
  for (const auto& [key, value] : section.members({"level", "file"})) {
    if (key == "file") log.file = value.beside_file(value.string());
    if (key != "level") continue;
    const auto& names = Log::kLevelNames;
    log.level =
        static_cast<Log::Level>(std::ranges::find(names, value.one_of({names.begin(), names.end()})) - names.begin());
  }
  return log;
}

}  // namespace

Settings read_settings(const Path& file) {
  Settings settings{.file = file, .host = {.layer_groups = kLayerGroups}, .home = hub::default_home()};
  if (file.empty()) return settings;
  host::SectionReaders readers;
  readers["runtime.home"] = [&](const Setting& value, auto&) { settings.home = value.beside_file(value.string()); };
  readers["runtime.probe"] = [&](const Setting& value, auto&) { settings.probe = value.boolean(); };
  readers["router"] = [&](const Setting& section, auto&) { router::read_settings(section, settings.router); };
  readers["server"] = [&](const Setting& section, auto&) { read_server(section, settings); };
  readers["log"] = [&](const Setting& section, auto&) { settings.log = read_log(section); };
  readers["models"] = [&](const Setting& section, host::Settings& host) {
    for (const auto& [name, model] : section.members()) {
      check_name(name, model);
      settings.models[name] = read_model(model, host);
      settings.models[name].name = name;
    }
  };
  readers["indexes"] = [&](const Setting& section, auto&) {
    for (const auto& [name, index] : section.members()) {
      check_name(name, index);
      settings.indexes[name] = read_index(index);
    }
  };
  settings.host = host::read_configuration(file, kLayerGroups, readers);
  return settings;
}

}  // namespace nopal::engine
