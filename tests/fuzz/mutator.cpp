// Changing bytes mostly breaks JSON's syntax, which is not ours to parse. So most changes are made to a value instead.
#include <algorithm>
#include <fstream>
#include <random>
#include <vector>

#include "support/json.h"
#include "tests/fuzz/harness.h"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace nopal::fuzz {
namespace {

std::vector<std::string> words = {""};

void list_values(Json& value, std::vector<Json*>& values) {
  values.push_back(&value);
  if (!value.is_structured()) return;
  for (Json& inner : value) list_values(inner, values);
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void change(Json& root) {
    list_values(root, values_);
    Json& value = *values_[below(values_.size())];
    if (below(4) == 0) {
      value = any_value();
    } else if (value.is_structured()) {
      change_members(value);
    } else if (value.is_string()) {
      value = below(3) == 0 ? word() : changed_text(value.get<std::string>());
    } else {
      value = value.is_boolean() ? Json(value != true) : number(value.is_number_integer() ? value.get<int>() : 0);
    }
  }

 private:
  const std::string& word() { return words[below(words.size())]; }

  Json number(std::int64_t old) {
    static const Json extremes = Json::parse(
        "[9223372036854775807, -9223372036854775808, 18446744073709551615, 1.7e308, -1.7e308, 5e-324, 1e-9, 0.5, "
        "-0.0]");
    const auto nearby = static_cast<std::int64_t>(below(3)) - 1;
    switch (below(6)) {
      case 0: return extremes[below(extremes.size())];
      case 1: return (std::int64_t{1} << below(33)) + nearby;
      case 2: return old + nearby;
      case 3: return old * 2;
      case 4: return static_cast<std::int64_t>(below(1200)) - 600;
      default: return below(40);
    }
  }

  Json any_value() {
    static const Json plain = Json::parse("[null, true, false, [], {}]");
    switch (below(4)) {
      case 0: return plain[below(plain.size())];
      case 1: return number(0);
      case 2: return word();
      default: return *values_[below(values_.size())];
    }
  }

  std::string changed_text(std::string text) {
    const std::size_t size = text.size();
    text.resize(size + 64);
    text.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(text.data()), size, text.size()));
    return text;
  }

  void change_members(Json& value) {
    if (!value.empty() && below(3) == 0) {
      value.erase(std::next(value.begin(), static_cast<std::ptrdiff_t>(below(value.size()))));
    } else if (value.is_array()) {
      value.push_back(value.empty() || below(3) == 0 ? any_value() : value[below(value.size())]);
    } else {
      value[word()] = any_value();
    }
  }

  std::mt19937 random_;
  std::vector<Json*> values_;
};

}  // namespace
}  // namespace nopal::fuzz

using namespace nopal;

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  constexpr std::string_view kFlag = "-dict=";
  for (const std::string_view argument : std::span(*arguments, *count)) {
    if (!argument.starts_with(kFlag)) continue;
    std::ifstream dictionary{Path(argument.substr(kFlag.size()))};
    for (std::string line; std::getline(dictionary, line);) fuzz::words.push_back(line.substr(1, line.size() - 2));
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most, unsigned seed) {
  std::string text(data, data + size);
  std::vector<std::string_view> parts;
  for (std::string_view rest = text; !rest.empty();) parts.push_back(fuzz::take_part(rest));
  fuzz::Mutator mutator(seed);
  if (parts.empty() || mutator.below(8) == 0) return LLVMFuzzerMutate(data, size, most);

  // The first part is the main one.
  std::string_view part = parts[mutator.below(2) * mutator.below(parts.size())];
  if (!part.starts_with('{') && !part.starts_with('[')) return LLVMFuzzerMutate(data, size, most);
  Json value = Json::parse(part, nullptr, false);
  if (value.is_discarded()) return LLVMFuzzerMutate(data, size, most);
  mutator.change(value);
  text.replace(part.data() - text.data(), part.size(), dump_json(value));
  return text.size() <= most ? text.copy(reinterpret_cast<char*>(data), most) : LLVMFuzzerMutate(data, size, most);
}
