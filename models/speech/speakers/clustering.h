// Finds who spoke each phrase, a block of phrases at a time. Between blocks it keeps only a sum for each speaker.
#pragma once

#include "models/speech/speakers/encoder.h"

namespace nopal::speech::speakers {

constexpr std::size_t kMaxSpeakers = 64;

struct Phrase {
  enum Start : std::uint8_t { kSegment, kPause, kWithinSpeech };

  Start start;  // the speaker is likelier to change at some than at others
  float seconds;
  Embedding voice{};
};

class Clustering {
 public:
  // `count` is the number of speakers, or 0 to find it.
  explicit Clustering(std::size_t count) : count_(count) {}

  // Speakers count from 1, in the order in which they first speak.
  std::vector<std::size_t> assign(std::span<const Phrase> phrases, bool is_last);

 private:
  struct Cluster {
    void add(const Cluster& other);

    Embedding sum{};
    float weight = 0;
    float seconds = 0;
  };

  static Cluster cluster_of(const Phrase& phrase);
  std::vector<Cluster> find_speakers(std::span<const Phrase> phrases, bool is_last) const;

  std::size_t count_;
  std::vector<Cluster> known_;
};

}  // namespace nopal::speech::speakers
