#include "tools/cli/speech/formats.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace nopal::cli {
namespace {

std::string clock_time(double seconds, char point = '.') {
  const long long ms = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60, point, ms % 1000);
}

std::string escaped(const std::string& text) {
  std::string result;
  for (const char c : text) result += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
  return result;
}

// A time in a cue must come after the one before, and before the cue's end.
std::string with_word_times(const Timed& whole, const std::vector<Timed>& words) {
  std::string text;
  double latest = whole.start;
  for (const Timed& word : words) {
    const std::size_t spaces = std::min(word.text.find_first_not_of(' '), word.text.size());
    text.append(spaces, ' ');
    if (word.start > latest && word.start < whole.end) text += "<" + clock_time(latest = word.start) + ">";
    text += escaped(word.text.substr(spaces));
  }
  return text;
}

}  // namespace

std::string one_line(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' '; }, ' ');
  text.erase(text.find_last_not_of(' ') + 1);
  return text.erase(0, text.find_first_not_of(' '));
}

bool ends_a_sentence(std::string_view text) {
  constexpr std::string_view kMarks[] = {".", "?", "!", "。", "？", "！"};
  return std::ranges::any_of(kMarks, [&](std::string_view mark) { return text.ends_with(mark); });
}

std::string Formatter::segment(const Timed& whole, const std::vector<Timed>& words) {
  if (format_ == Format::kVtt) {
    return cue({whole.start, whole.end, words.empty() ? escaped(whole.text) : with_word_times(whole, words)});
  }
  if (words.empty()) return format_ == Format::kSrt ? cue(whole) : one_line(whole.text) + "\n";
  std::string text;
  for (const Timed& word : words) text += cue(word);
  return text;
}

std::string Formatter::ending(const std::string& summary) {
  if (summary.empty() || format_ == Format::kSrt) return header();
  if (format_ == Format::kVtt) return fmt::format("{}NOTE Summary: {}\n", header(), escaped(one_line(summary)));
  return fmt::format("\nSummary:\n{}\n", summary);
}

std::string Formatter::header() { return format_ == Format::kVtt && cues_ == 0 ? "WEBVTT\n\n" : ""; }

std::string Formatter::cue(const Timed& text) {
  const char point = format_ == Format::kSrt ? ',' : '.';
  const std::string times = clock_time(text.start, point) + " --> " + clock_time(text.end, point);
  if (format_ == Format::kText) return fmt::format("[{}] {}\n", times, one_line(text.text));
  const std::string before = format_ == Format::kSrt ? fmt::format("{}\n", cues_ + 1) : header();
  ++cues_;
  return fmt::format("{}{}\n{}\n\n", before, times, one_line(text.text));
}

}  // namespace nopal::cli
