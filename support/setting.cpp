#include "support/setting.h"

#include <algorithm>

#include "support/json.h"
#include "support/spelling.h"

namespace nopal {

Setting Setting::from_json(const Json& object, std::string key, std::string origin) {
  Setting section(object, std::move(key), std::make_shared<Source>(Source{std::move(origin)}));
  if (!object.is_object()) section.reject("expected an object");
  return section;
}

std::string Setting::origin() const {
  const auto line = source_->lines.find(value_);
  return line != source_->lines.end() ? fmt::format("{}:{}", source_->name, line->second) : source_->name;
}

void Setting::reject(std::string_view problem) const {
  std::string line = fmt::format("{}: {}: {}", origin(), key_, problem);
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
  throw Error(ErrorKind::kInvalidArgument, line);
}

void Setting::reject_type(std::string_view expected) const {
  reject(fmt::format("expected {}{}", expected, value_->is_string() ? ", without quotes" : ""));
}

Setting::Members Setting::members() const {
  if (!value_->is_object()) reject(fmt::format("expected a section, written [{}]", key_));
  Members result;
  for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
    if (!value.is_null()) result.emplace_back(name, Setting(value, key_.empty() ? name : key_ + '.' + name, source_));
  }
  return result;
}

Setting::Members Setting::members(const Names& known) const {
  Members result = members();
  for (const auto& [name, member] : result) {
    if (std::ranges::count(known, name) == 0) member.reject("unknown key" + suggest(name, known));
  }
  return result;
}

std::vector<Setting> Setting::items() const {
  if (!value_->is_array()) return {*this};
  std::vector<Setting> result;
  for (const Json& item : *value_) {
    if (!item.is_null()) result.emplace_back(item, key_, source_);
  }
  return result;
}

std::string Setting::string() const {
  if (!value_->is_string() || text().empty()) reject("expected some text in quotes");
  return text();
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

std::string Setting::name_or_path() const {
  std::string name = text();
  const bool is_path = name.starts_with("./") || name.starts_with("../") ||
                       (name.find_first_of("./") != std::string::npos && path_exists(folder() / name));
  return is_path ? beside_file(name) : name;
}

std::string Setting::text() const {
  if (value_->is_string()) return value_->get<std::string>();
  if (value_->is_number_float()) return fmt::format("{}", value_->get<double>());
  if (value_->is_boolean() || value_->is_number()) return dump_json(*value_);
  if (!value_->is_array()) reject("expected text, a number, true, false or a list of those");
  std::string joined;
  for (const Setting& item : items()) joined += (joined.empty() ? "" : ",") + item.text();
  return joined;
}

}  // namespace nopal
