#include "models/speech/speakers/clustering.h"

#include <gtest/gtest.h>

#include <random>

namespace nopal::speech::speakers {
namespace {

using Numbers = std::vector<std::size_t>;

// Turns of four phrases. Those of one voice have a cosine of about 0.8, and those of two about `shared`.
std::vector<Phrase> turns(const Numbers& voices, float shared = 0.45F) {
  std::mt19937 generator(voices.size());
  std::normal_distribution<float> noise(0, std::sqrt(0.2F / kWidth));
  std::vector<Phrase> phrases;
  for (const std::size_t voice : voices) {
    for (int i = 0; i < 4; ++i) {
      Phrase& phrase = phrases.emplace_back(Phrase{i == 0 ? Phrase::kSegment : Phrase::kWithinSpeech, 1.6F});
      for (float& value : phrase.voice) value = noise(generator);
      phrase.voice[0] += std::sqrt(shared);
      phrase.voice[voice] += std::sqrt(0.8F - shared);
      normalize(phrase.voice);
    }
  }
  return phrases;
}

Numbers of_turns(const Numbers& of_phrases) {
  Numbers numbers;
  for (std::size_t i = 0; i < of_phrases.size(); ++i) {
    if (i % 4 == 0) numbers.push_back(of_phrases[i]);
    EXPECT_EQ(of_phrases[i], numbers.back());
  }
  return numbers;
}

TEST(Clustering, SpeakersKeepTheirNumbersInLaterBlocks) {
  Clustering clustering(0);
  EXPECT_EQ(of_turns(clustering.assign(turns({7, 3, 7}), false)), (Numbers{1, 2, 1}));
  EXPECT_EQ(of_turns(clustering.assign(turns({5, 3}), false)), (Numbers{3, 2}));
  EXPECT_EQ(of_turns(clustering.assign(turns({7, 9, 5, 3}), true)), (Numbers{1, 4, 3, 2}));
}

TEST(Clustering, ACountSeparatesSimilarVoices) {
  EXPECT_EQ(of_turns(Clustering(0).assign(turns({1, 2, 1}, 0.7F), true)), (Numbers{1, 1, 1}));
  EXPECT_EQ(of_turns(Clustering(2).assign(turns({1, 2, 1}, 0.7F), true)), (Numbers{1, 2, 1}));
}

TEST(Clustering, ACountLeavesRoomForLateSpeakersAndIsNeverPassed) {
  Clustering clustering(2);
  EXPECT_EQ(of_turns(clustering.assign(turns({1, 1, 1}), false)), (Numbers{1, 1, 1}));
  EXPECT_EQ(of_turns(clustering.assign(turns({2, 1}), false)), (Numbers{2, 1}));
  EXPECT_LE(std::ranges::max(clustering.assign(turns({3, 4, 5}), true)), 2);
}

TEST(Clustering, TheNumberOfSpeakersIsBounded) {
  Numbers voices;
  for (std::size_t voice = 1; voice <= kMaxSpeakers + 6; ++voice) voices.push_back(voice);
  EXPECT_EQ(std::ranges::max(Clustering(0).assign(turns(voices), true)), kMaxSpeakers);
}

TEST(Clustering, TooLittleSpeechHasOneSpeaker) {
  EXPECT_EQ(Clustering(3).assign({}, true), Numbers{});
  const std::vector<Phrase> silent(2, {Phrase::kSegment, 0.2F});
  EXPECT_EQ(Clustering(3).assign(silent, true), (Numbers{1, 1}));
}

}  // namespace
}  // namespace nopal::speech::speakers
