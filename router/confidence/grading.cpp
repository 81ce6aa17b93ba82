#include "router/confidence/grading.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "support/regex.h"
#include "support/strings.h"

namespace nopal::router {
namespace {

bool is_ascii_symbol(unsigned char c) {
  return c < 0x80 && (c < '0' || c > '9') && ((c | 0x20) < 'a' || (c | 0x20) > 'z');
}

// Phones and models write I’m where a list of answers has I'm, or the other way round.
std::string with_plain_quotes(std::string_view text) {
  std::string plain(text);
  for (const auto& [curly, straight] : {std::pair("‘", "'"), {"’", "'"}, {"“", "\""}, {"”", "\""}}) {
    for (std::size_t at = 0; (at = plain.find(curly, at)) != std::string::npos;)
      plain.replace(at, std::strlen(curly), straight);
  }
  return plain;
}

bool holds(std::string_view reply, std::string_view answer) {
  constexpr std::string_view kBetweenWords = " \t\r\n,.-";
  std::string words;
  bool has_gap = false;
  for (const char c : answer) {
    if (kBetweenWords.find(c) != std::string_view::npos) {
      has_gap = !words.empty();
      continue;
    }
    if (std::exchange(has_gap, false)) words += R"(\W+)";
    if (is_ascii_symbol(c)) words += '\\';
    words += c;
  }
  // Not \b, which scripts that are written without spaces would never meet.
  const std::string letter = R"([\p{Latin}\p{Cyrillic}\p{Greek}0-9])";
  // Nor may a number be a part of a longer one, as 5 is of 3.5 and 5,000.
  const std::string start = "(?<!" + letter + R"()(?!(?<=\d[.,])\d))", end = "(?!" + letter + R"(|(?<=\d)[.,]\d))";
  return !words.empty() && Regex(start + words + end, Regex::kCaselessMultiline).search(reply) == true;
}

}  // namespace

bool holds_an_answer(std::string_view reply, const std::vector<std::string>& answers) {
  const std::string plain = with_plain_quotes(reply);
  return std::ranges::any_of(answers,
                             [&](const std::string& answer) { return holds(plain, with_plain_quotes(answer)); });
}

std::vector<std::string> key_words(std::string_view text, std::string_view known) {
  constexpr std::string_view kMarks = "\"'()[]*.,;:!?$%";
  const std::string plain = with_plain_quotes(text), lower_known = ascii_lower(known);
  std::vector<std::string> words;
  bool starts_sentence = true;
  for (std::size_t begin = 0, end = 0; begin < plain.size(); begin = end + 1) {
    end = std::min(plain.find_first_of(kWhitespace, begin), plain.size());
    const std::string_view whole = std::string_view(plain).substr(begin, end - begin);
    if (whole.empty()) continue;
    std::string_view word = trim(whole, kMarks);
    word = word.substr(0, word.find('\''));
    const bool is_name = word.size() > 1 && word[0] >= 'A' && word[0] <= 'Z' && !starts_sentence;
    // The number of an item in a list is no fact.
    const bool is_number = !word.empty() && word[0] >= '0' && word[0] <= '9' && (!starts_sentence || word.size() > 1);
    if ((is_name || is_number) && lower_known.find(ascii_lower(word)) == std::string::npos) words.emplace_back(word);
    starts_sentence = std::string_view(".!?:-*").find(whole.back()) != std::string_view::npos || plain[end] == '\n';
  }
  return words;
}

double share_supported(std::string_view answer, std::string_view sources) {
  const std::size_t all = key_words(answer).size();
  return all == 0 ? 1 : 1 - static_cast<double>(key_words(answer, sources).size()) / static_cast<double>(all);
}

}  // namespace nopal::router
