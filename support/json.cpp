#include "support/json.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/checked_value.h"

namespace nopal {
namespace {

// Copying and printing a value recurse, so depth is bounded before anything is built.
constexpr std::size_t kMaxDepth = 200;

constexpr std::uint64_t kMaxKeyComparisons = 1 << 29;  // one object of 32,768 short keys
constexpr std::size_t kBytesPerComparison = 128;

// The end of the text if the string is never closed. It searches, since a string may be megabytes of base64.
std::size_t closing_quote(std::string_view text, std::size_t opening) {
  for (std::size_t i = opening; (i = text.find('"', i + 1)) != std::string_view::npos;) {
    const std::size_t backslashes = i - 1 - text.find_last_not_of('\\', i - 1);
    if (backslashes % 2 == 0) return i;
  }
  return text.size();
}

void check_limits(std::string_view text, std::string_view what, ErrorKind kind) {
  if (count_json_values(text) > kMaxJsonValues) fail(kind, "{} has more than {} values", what, kMaxJsonValues);
  std::vector<std::uint32_t> keys_by_depth;
  std::uint64_t comparisons = 0;
  std::size_t last_string_bytes = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      const std::size_t start = i + 1;
      i = closing_quote(text, i);
      last_string_bytes = i - start;
    } else if (c == '[' || c == '{') {
      keys_by_depth.push_back(0);
      if (keys_by_depth.size() > kMaxDepth) fail(kind, "{} nests more than {} levels deep", what, kMaxDepth);
    } else if ((c == ']' || c == '}') && !keys_by_depth.empty()) {
      keys_by_depth.pop_back();
    } else if (c == ':' && !keys_by_depth.empty()) {
      comparisons += keys_by_depth.back()++ * std::uint64_t{1 + last_string_bytes / kBytesPerComparison};
      if (comparisons > kMaxKeyComparisons) fail(kind, "{} has too many keys", what);
    }
  }
}

class Field final : public CheckedValue {
 public:
  Field(const JsonFields& fields, std::string_view key) : CheckedValue(fields.at(key)), fields_(fields), key_(key) {}

 private:
  [[noreturn]] void reject_type(std::string_view expected) const override { fields_.reject(key_, expected); }

  const JsonFields& fields_;
  std::string_view key_;
};

}  // namespace

bool CheckedValue::is_list() const { return value_->is_array(); }

bool CheckedValue::boolean() const {
  if (!value_->is_boolean()) reject_type("true or false");
  return value_->get<bool>();
}

std::int64_t CheckedValue::integer(std::int64_t min, std::int64_t max) const {
  const Json& value = *value_;
  const bool fits = value.is_number_unsigned() ? value.get<std::uint64_t>() <= INT64_MAX : value.is_number_integer();
  if (!fits || value.get<std::int64_t>() < min || value.get<std::int64_t>() > max) {
    reject_type(fmt::format("a whole number from {} to {}", min, max));
  }
  return value.get<std::int64_t>();
}

double CheckedValue::number(double min, double max) const {
  // TOML can spell NaN, which fails both comparisons.
  const bool fits = value_->is_number() && value_->get<double>() >= min && value_->get<double>() <= max;
  if (!fits) reject_type(fmt::format("a number from {} to {}", min, max));
  return value_->get<double>();
}

std::size_t count_json_values(std::string_view text) {
  std::size_t values = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') i = closing_quote(text, i);
    if (c == ',' || c == '[' || c == '{') ++values;
  }
  return values;
}

Json parse_json(std::string_view text, std::string_view what, ErrorKind kind) {
  check_limits(text, what, kind);
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    const std::string_view detail = error.what();
    fail(kind, "{} is not valid JSON: {:.200}", what, detail.substr(detail.find("] ") + 2));
  }
}

std::string dump_json(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

JsonFields::JsonFields(const Json& object, std::string what, ErrorKind kind)
    : object_(object), what_(std::move(what)), kind_(kind) {
  if (!object.is_object()) fail(kind_, "{} must be a JSON object, but is of type {}", what_, object.type_name());
}

const Json* JsonFields::find(std::string_view key) const {
  const auto found = object_.find(std::string(key));
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

const Json& JsonFields::at(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) fail(kind_, "{} has no \"{}\"", what_, key);
  return *value;
}

bool JsonFields::boolean(std::string_view key, std::optional<bool> fallback) const {
  return fallback && find(key) == nullptr ? *fallback : Field(*this, key).boolean();
}

std::string JsonFields::string(std::string_view key, std::optional<std::string> fallback) const {
  if (fallback && find(key) == nullptr) return std::move(*fallback);
  if (!at(key).is_string()) reject(key, "a string");
  return at(key).get<std::string>();
}

std::int64_t JsonFields::integer(std::string_view key, std::int64_t min, std::int64_t max,
                                 std::optional<std::int64_t> fallback) const {
  return fallback && find(key) == nullptr ? *fallback : Field(*this, key).integer(min, max);
}

double JsonFields::number(std::string_view key, double min, double max, std::optional<double> fallback) const {
  return fallback && find(key) == nullptr ? *fallback : Field(*this, key).number(min, max);
}

std::vector<std::string> JsonFields::strings(std::string_view key) const {
  const Json* value = find(key);
  if (value == nullptr) return {};
  if (value->is_string()) return {value->get<std::string>()};
  if (!value->is_array() || !std::all_of(value->begin(), value->end(), [](const Json& v) { return v.is_string(); })) {
    reject(key, "a string or an array of strings");
  }
  return value->get<std::vector<std::string>>();
}

void JsonFields::reject_unknown(const std::vector<std::string_view>& known) const {
  for (const auto& item : object_.items()) {
    if (std::find(known.begin(), known.end(), item.key()) == known.end()) {
      fail(kind_, "{} has the unknown key \"{:.80}\"; the keys are {}", what_, item.key(), fmt::join(known, ", "));
    }
  }
}

void JsonFields::reject(std::string_view key, std::string_view expected) const {
  fail(kind_, "\"{}\" in {} must be {}, but is {:.80}", key, what_, expected, dump_json(at(key)));
}

}  // namespace nopal
