// Times the sampler and the router's confidence over 262,144 logits, and prints the median of each in microseconds.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

#include "router/confidence/odds.h"
#include "support/stopwatch.h"
#include "text/sampling/sampler.h"

namespace {

constexpr std::size_t kVocabulary = 262'144, kRuns = 201;

// A model's probabilities fall off roughly as a power of their rank.
std::vector<float> zipf_logits() {
  std::vector<float> logits(kVocabulary);
  for (std::size_t rank = 0; rank < kVocabulary; ++rank) logits[rank] = 20 - 2 * std::log(static_cast<float>(rank + 1));
  std::ranges::shuffle(logits, std::mt19937(std::random_device()()));
  return logits;
}

template <class Work>
void print_time(const char* name, Work work) {
  const std::vector<float> original = zipf_logits();
  std::vector<double> seconds;
  for (std::vector<float> logits; seconds.size() < kRuns;) {
    logits = original;
    const nopal::Stopwatch time;
    work(logits);
    seconds.push_back(time.seconds());
  }
  std::ranges::sort(seconds);
  std::printf("%s: %.0f\n", name, 1e6 * seconds[kRuns / 2]);
}

void print_time_of(const char* name, const nopal::text::SamplingOptions& options) {
  nopal::text::Sampler sampler(options, kVocabulary);
  print_time(name, [&](std::span<float> logits) { sampler.pick(logits, {}); });
}

}  // namespace

int main() {
  print_time_of("greedy", {});
  print_time_of("top-k 64 and top-p 0.95", {.temperature = 1, .top_k = 64, .top_p = 0.95F});
  print_time_of("top-p 0.95", {.temperature = 1, .top_p = 0.95F});
  nopal::router::Odds odds(kVocabulary);
  print_time("confidence", [&](std::span<float> logits) { odds.read(logits); });
}
