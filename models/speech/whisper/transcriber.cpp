#include "models/speech/whisper/transcriber.h"

#include <tuple>

namespace nopal::speech::whisper {
namespace {

constexpr float kTemperatures[] = {0.2F, 0.4F, 0.6F, 0.8F, 1};
constexpr double kLeastProgressSeconds = 0.5;

// Samples at rising temperatures until the text is sound. If it never is, the likeliest complete one stands. What
// Whisper takes for silence is not tried again, but kept: so it takes synthetic voices, and the voice detector is the
// better judge.
Hypothesis mend(Search& search, Hypothesis best, Reporter& reporter) {
  const auto rank = [](const Hypothesis& h) { return std::tuple(h.is_complete, h.mean_log_probability); };
  for (const float temperature : kTemperatures) {
    if (!best.is_doubtful() || (best.is_complete && best.may_be_silence())) break;
    Hypothesis attempt{best.lane, best.no_speech};
    search.complete({&attempt, 1}, temperature, false, reporter);
    if (rank(attempt) > rank(best)) best = std::move(attempt);
  }
  return best;
}

// What follows the last word gets one try by itself, and counts only if it is plainly speech.
void add_unheard(Search& search, std::size_t lane, Samples piece, std::vector<SpelledWord>& words, Reporter& reporter) {
  for (double offset = 0; !words.empty() && words.back().end >= offset + kLeastProgressSeconds;) {
    offset = words.back().end;
    if (static_cast<double>(piece.size()) / kSampleRate - offset < kUnheardSeconds) return;
    Hypothesis rest = search.hear(lane, piece.subspan(static_cast<std::size_t>(offset * kSampleRate)));
    search.complete({&rest, 1}, 0, true, reporter);
    if (rest.is_doubtful() || rest.may_be_silence()) return;
    for (SpelledWord& word : rest.words) {
      word.start += offset;
      word.end += offset;
      words.push_back(std::move(word));
    }
  }
}

}  // namespace

std::vector<std::vector<SpelledWord>> transcribe_pieces(Search& search, std::span<const Samples> pieces,
                                                        Reporter& reporter) {
  std::vector<Hypothesis> hypotheses;
  for (const Samples piece : pieces) {
    reporter.progress("decoding", 0, 1);
    hypotheses.push_back(search.hear(hypotheses.size(), piece));
  }
  search.complete(hypotheses, 0, false, reporter);

  std::vector<std::vector<SpelledWord>> results(pieces.size());
  for (std::size_t lane = 0; lane < pieces.size(); ++lane) {
    results[lane] = mend(search, std::move(hypotheses[lane]), reporter).words;
    add_unheard(search, lane, pieces[lane], results[lane], reporter);
  }
  return results;
}

}  // namespace nopal::speech::whisper
