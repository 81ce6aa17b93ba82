// SubRip and WebVTT: what is said, in paragraphs that end where the speech pauses.
#include <cmath>
#include <utility>

#include "retrieval/document.h"
#include "retrieval/html_tree.h"
#include "retrieval/text.h"

namespace nopal::retrieval {
namespace {

constexpr double kPauseSeconds = 2;
constexpr std::size_t kMaxTagLength = 100;

// Of a time such as "01:02:03,450" or "02:03.450", whatever follows it.
double seconds_of(std::string_view time) {
  double earlier = 0, field = 0, place = 0;
  for (const char c : trim(time)) {
    if (c == ':') {
      earlier = 60 * (earlier + std::exchange(field, 0));
    } else if (c == ',' || c == '.') {
      place = 1;
    } else if (c >= '0' && c <= '9') {
      place /= 10;
      field = place > 0 ? field + place * (c - '0') : 10 * field + (c - '0');
    } else {
      break;
    }
  }
  return earlier + field;
}

bool is_timing(std::string_view line) {
  return line.find("-->") != kNoPosition && line.find_first_not_of("0123456789:,. \t") == line.find("-->");
}

// Drops <i>, <00:01.000> and {\an8}, but keeps the speaker of <v Ana>.
std::string spoken(std::string_view line) {
  std::string words;
  while (!line.empty()) {
    const bool opens = (line.starts_with('<') && !line.starts_with("< ")) || line.starts_with("{\\");
    const std::size_t end = opens ? line.substr(0, kMaxTagLength).find(line[0] == '<' ? '>' : '}') : kNoPosition;
    if (end == kNoPosition) words += line[0];
    if (end != kNoPosition && line.starts_with("<v ")) words.append(line.substr(3, end - 3)).append(": ");
    line.remove_prefix(end == kNoPosition ? 1 : end + 1);
  }
  return replace_entities(trim(words));
}

}  // namespace

Document read_subtitles(std::string_view text, const Poll& poll) {
  if (text.find("-->") == kNoPosition) return read_plain(text);
  Document document{.unit = Unit::kSecond};
  std::string paragraph, previous;
  std::vector<Anchor> cues;
  const auto end_paragraph = [&] {
    if (!trim(paragraph).empty()) document.blocks.push_back({0, std::string(trim_end(paragraph)), false, cues});
    paragraph.clear();
    cues.clear();
  };
  double silent_since = 0;
  bool is_in_cue = false;
  for (; !text.empty(); poll()) {
    std::string_view line = take_until(text, "\n");
    if (is_timing(line)) {
      const double start = seconds_of(take_until(line, "-->"));
      if (start - silent_since >= kPauseSeconds) end_paragraph();
      cues.push_back({paragraph.size(), static_cast<std::uint32_t>(std::fmin(start, UINT32_MAX))});
      silent_since = seconds_of(line);
      is_in_cue = true;
    } else if (is_timing(text.substr(0, text.find('\n')))) {
      // A cue's number or name, unless a careless file has left out both that and the blank line.
      if (is_in_cue && trim(line).find_first_not_of("0123456789") != kNoPosition) paragraph += spoken(line) + " ";
    } else if (line.empty()) {
      is_in_cue = false;
    } else if (std::string words = spoken(line); is_in_cue && !words.empty() && words != previous) {
      paragraph += words + " ";
      previous = std::move(words);  // automatic captions repeat each line as they roll
    }
  }
  end_paragraph();
  return document;
}

}  // namespace nopal::retrieval
