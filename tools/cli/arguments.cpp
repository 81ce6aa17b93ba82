#include "tools/cli/arguments.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstdlib>

#include "support/json.h"
#include "tools/cli/input.h"

namespace nopal::cli {
namespace {

std::string_view long_name(const Flag& flag) {
  const std::string_view names = flag.names;
  return names.substr(names.rfind(',') + 1);
}

std::string key_of(const Flag& flag) {
  std::string key(long_name(flag));
  key.erase(0, key.find_first_not_of("-["));
  if (key.ends_with(']')) key.pop_back();
  std::ranges::transform(key, key.begin(), [](char c) { return c == '-' ? '_' : std::tolower(c); });
  return key;
}

Json read_integer(const Flag& flag, const std::string& text) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const auto size = static_cast<double>(value);
  if (error == std::errc() && *end == '\0' && size >= flag.min && size <= flag.max) return value;
  throw UsageError(fmt::format("{} must be a whole number from {:.0f} to {:.0f}, but is \"{}\"", long_name(flag),
                               flag.min, flag.max, text));
}

Json read_number(const Flag& flag, const std::string& text) {
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  if (!text.empty() && *end == '\0' && value >= flag.min && value <= flag.max) return value;
  throw UsageError(
      fmt::format("{} must be a number from {:g} to {:g}, but is \"{}\"", long_name(flag), flag.min, flag.max, text));
}

Json read_text(const Flag& flag, const std::string& text) {
  // JSON would replace the invalid bytes, which would make a path name a different file.
  require_utf8(text, fmt::format("the value of {}", long_name(flag)));
  std::string choices = flag.value_name;
  const std::size_t last = choices.rfind('|');
  if (last == std::string::npos) return text;
  if (text.find('|') == std::string::npos && ("|" + choices + "|").find("|" + text + "|") != std::string::npos) {
    return text;
  }
  choices.replace(last, 1, " or ");
  for (std::size_t bar = 0; (bar = choices.find('|')) != std::string::npos;) choices.replace(bar, 1, ", ");
  throw UsageError(fmt::format("{} must be {}, but is \"{}\"", long_name(flag), choices, text));
}

}  // namespace

Json read_arguments(const CommandLine& line) {
  Json arguments = Json::object();
  for (const auto& [flag, values] : line.flags) {
    Json& argument = arguments[key_of(*flag)];
    for (const std::string& value : values) {
      switch (flag->type) {
        case Flag::kSwitch: argument = true; break;
        case Flag::kText: argument = read_text(*flag, value); break;
        case Flag::kTexts: argument.push_back(read_text(*flag, value)); break;
        case Flag::kInteger: argument = read_integer(*flag, value); break;
        case Flag::kSwitchOrInteger: argument = value == "true" ? Json(true) : read_integer(*flag, value); break;
        case Flag::kNumber: argument = read_number(*flag, value); break;
      }
    }
  }
  return arguments;
}

}  // namespace nopal::cli
