#include "engine/speech/channel_speakers.h"

#include <algorithm>

namespace nopal::engine {
namespace {

bool has_one_loud_channel(const std::vector<double>& energies) {
  const double loudest = std::ranges::max(energies);
  return std::ranges::count_if(energies, [&](double energy) { return 2 * energy >= loudest; }) == 1;
}

}  // namespace

void ChannelSpeakers::add(double end, std::span<const double> energies) {
  blocks_.push_back({end, {energies.begin(), energies.end()}});
}

void ChannelSpeakers::forget_before(double time) {
  while (blocks_.size() > 1 && blocks_.front().end < time) blocks_.pop_front();
}

std::size_t ChannelSpeakers::speaker_of(const speech::Word& text) {
  std::vector<double> sums(blocks_.back().energies.size());
  for (auto block = std::ranges::upper_bound(blocks_, text.start, {}, &Block::end); block != blocks_.end(); ++block) {
    std::ranges::transform(sums, block->energies, sums.begin(), std::plus());
    if (block->end >= text.end) break;
  }
  has_told_apart_ |= has_one_loud_channel(sums);
  return std::ranges::max_element(sums) - sums.begin() + 1;
}

bool ChannelSpeakers::are_separate() const {
  double balance = 0;
  for (const Block& block : blocks_) {
    balance += (has_one_loud_channel(block.energies) ? 1 : -1) * std::ranges::max(block.energies);
  }
  return balance > 0;
}

std::vector<TranscriptSegment> ChannelSpeakers::label(const TranscriptSegment& segment) {
  std::vector<TranscriptSegment> turns;
  append_turns(segment, [&](const speech::Word& word) { return speaker_of(word); }, turns);
  return turns;
}

}  // namespace nopal::engine
