#include "models/speech/speakers/clustering.h"

#include <algorithm>
#include <cmath>

namespace nopal::speech::speakers {
namespace {

// Two clusters are one speaker if the mean cosine between their phrases reaches this.
constexpr float kSameSpeaker = 0.63F;
// With a given count, speakers are told apart more readily. It cannot be forced on a block, as some may be silent.
constexpr float kSameCountedSpeaker = 0.68F;
// A shorter phrase has too noisy an embedding to found a speaker, and a smaller cluster is a cough or an odd word.
constexpr float kMinPhraseSeconds = 0.9F, kMinSpeakerSeconds = 3.5F;
// The cosine that a change of speaker must gain, by Phrase::Start.
constexpr float kChangeCosts[] = {0.03F, 0.1F, 0.2F};

float weight_of(const Phrase& phrase) { return std::clamp<float>(phrase.seconds / kClipSeconds, 0.01F, 1); }

// The likeliest sequence of voices, by the Viterbi algorithm.
std::vector<std::size_t> best_path(std::span<const Phrase> phrases, std::span<const Embedding> voices) {
  std::vector<float> scores(voices.size());
  std::vector<std::size_t> before, path(phrases.size());
  const auto best = [&]() -> std::size_t { return std::ranges::max_element(scores) - scores.begin(); };
  for (const Phrase& phrase : phrases) {
    const std::size_t leader = best();
    const float changed = scores[leader] - kChangeCosts[phrase.start];
    for (std::size_t voice = 0; voice < voices.size(); ++voice) {
      before.push_back(changed > scores[voice] ? leader : voice);
      scores[voice] = std::max(changed, scores[voice]) + weight_of(phrase) * dot(phrase.voice, voices[voice]);
    }
  }
  for (std::size_t i = phrases.size(), voice = best(); i-- > 0; voice = before[i * voices.size() + voice]) {
    path[i] = voice;
  }
  return path;
}

}  // namespace

void Clustering::Cluster::add(const Cluster& other) {
  for (std::size_t i = 0; i < kWidth; ++i) sum[i] += other.sum[i];
  weight += other.weight;
  seconds += other.seconds;
}

Clustering::Cluster Clustering::cluster_of(const Phrase& phrase) {
  Cluster cluster{phrase.voice, weight_of(phrase), phrase.seconds};
  for (float& value : cluster.sum) value *= cluster.weight;
  return cluster;
}

// Agglomerative clustering with average linkage. The known speakers come first, and never merge with each other.
std::vector<Clustering::Cluster> Clustering::find_speakers(std::span<const Phrase> phrases, bool is_last) const {
  std::vector<Cluster> clusters = known_;
  float seconds = 0;
  for (const Phrase& phrase : phrases) {
    if (phrase.seconds < kMinPhraseSeconds) continue;
    clusters.push_back(cluster_of(phrase));
    seconds += phrase.seconds;
  }
  const bool is_forced = count_ > 0 && is_last && known_.empty();
  const float threshold = is_forced ? -INFINITY : count_ > 0 ? kSameCountedSpeaker : kSameSpeaker;
  const float min_seconds = std::min(kMinSpeakerSeconds, is_forced ? seconds / (3 * count_) : INFINITY);
  const std::size_t size = clusters.size(), most = count_ > 0 ? count_ : kMaxSpeakers;

  // Between a cluster and each earlier one. A cluster that was merged away has no weight.
  std::vector<float> products(size * size);
  const auto product = [&](std::size_t a, std::size_t b) -> float& {
    return products[std::max(a, b) * size + std::min(a, b)];
  };
  for (std::size_t b = 0; b < size; ++b) {
    for (std::size_t a = 0; a < b; ++a) product(a, b) = dot(clusters[a].sum, clusters[b].sum);
  }
  for (std::vector<Cluster> speakers;;) {
    std::vector<Cluster> large;
    float closest = -INFINITY;
    std::size_t kept = 0, merged = 0;
    for (std::size_t b = 0; b < size; ++b) {
      if (clusters[b].weight == 0) continue;
      if (b < known_.size() || clusters[b].seconds >= min_seconds) large.push_back(clusters[b]);
      for (std::size_t a = 0; b >= known_.size() && a < b; ++a) {
        if (clusters[a].weight == 0) continue;
        const float cosine = product(a, b) / (clusters[a].weight * clusters[b].weight);
        if (cosine > closest) closest = cosine, kept = a, merged = b;
      }
    }
    const bool is_done = merged == 0 || (closest < threshold && large.size() <= most);
    // A forced count takes the last level of the tree that has so many speakers, or else the nearest.
    if (!is_forced || large.size() >= std::min(count_, speakers.size())) speakers = std::move(large);
    if (is_done) return speakers;
    for (std::size_t other = 0; other < size; ++other) product(kept, other) += product(merged, other);
    clusters[kept].add(clusters[merged]);
    clusters[merged].weight = 0;
  }
}

std::vector<std::size_t> Clustering::assign(std::span<const Phrase> phrases, bool is_last) {
  std::vector<Embedding> voices;
  for (const Cluster& speaker : find_speakers(phrases, is_last)) normalize(voices.emplace_back(speaker.sum));
  if (voices.empty()) voices.emplace_back();

  std::vector<std::size_t> numbers(voices.size()), path = best_path(phrases, voices);
  for (std::size_t i = 0; i < known_.size(); ++i) numbers[i] = i + 1;
  for (std::size_t i = 0; i < phrases.size(); ++i) {
    std::size_t& number = numbers[path[i]];
    if (number == 0) {
      known_.emplace_back();
      number = known_.size();
    }
    known_[number - 1].add(cluster_of(phrases[i]));
    path[i] = number;
  }
  return path;
}

}  // namespace nopal::speech::speakers
