#include "models/text/word_splitter.h"

#include <string>

#include "models/text/utf8.h"
#include "support/error.h"

namespace nopal::text {

WordSplitter::WordSplitter(const TokenizerImage& image) {
  for (const format::Step& step : image.steps()) {
    if (step.kind < format::kKeepBoth || step.kind > format::kPrefixSpace) {
      fail(ErrorKind::kUnsupported, "the tokenizer has step kind {}, which needs a newer Nopal", step.kind);
    }
    steps_.push_back({static_cast<format::StepKind>(step.kind)});
    if (step.kind != format::kPrefixSpace) steps_.back().pattern.emplace(image.string(step.pattern));
  }
}

void WordSplitter::run_step(std::size_t index, std::string_view text, Matcher& matcher, const OnWord& on_word) const {
  if (text.empty()) return;
  if (index == steps_.size()) return on_word(text);

  const Step& step = steps_[index];
  const auto pass_on = [&](std::string_view part) { run_step(index + 1, part, matcher, on_word); };
  if (step.kind == format::kPrefixSpace) return text[0] == ' ' ? pass_on(text) : pass_on(' ' + std::string(text));

  std::size_t gap = 0;
  for (std::size_t from = 0; from < text.size();) {
    const std::optional<Match> match = matcher.search(*step.pattern, text, from);
    if (!match) break;
    if (step.kind != format::kKeepMatches) pass_on(text.substr(gap, match->begin - gap));
    if (step.kind != format::kKeepGaps) pass_on(text.substr(match->begin, match->end - match->begin));
    gap = from = match->end;
    // An empty match would be found again for ever.
    if (match->begin == match->end && from < text.size()) from += first_character(text.substr(from)).size;
  }
  if (step.kind != format::kKeepMatches) pass_on(text.substr(gap));
}

}  // namespace nopal::text
