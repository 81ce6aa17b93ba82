#include "retrieval/chunker.h"

#include <utility>

#include "retrieval/text.h"

namespace nopal::retrieval {
namespace {

// Short enough for one vector to represent, and for five chunks to fit a small model's context.
constexpr std::size_t kMaxTokens = 256;
constexpr std::size_t kMaxBytes = 1600;
// A paragraph with fewer tokens says too little alone, so the next one joins its chunk.
constexpr std::size_t kEnoughTokens = 40;
constexpr std::size_t kMaxHeadingBytes = 160;

enum class Gap { kInCharacter, kCharacter, kWord, kLine, kSentence, kLineAndSentence };

// `before` must not be empty, nor `after`.
Gap gap_between(std::string_view before, std::string_view after) {
  if (is_continuation(after[0])) return Gap::kInCharacter;
  const auto ends_with_any = [&](auto... ends) { return (before.ends_with(ends) || ...); };
  const bool at_line_end = after[0] == '\n';
  const bool goes_on = after.size() > 1 && after[1] >= 'a' && after[1] <= 'z';  // as after "etc."
  if (ends_with_any("。", "！", "？", "।") ||
      (is_ascii_space(after[0]) && !goes_on && ends_with_any(".", "!", "?", ".\"", ".”", ".)"))) {
    return at_line_end ? Gap::kLineAndSentence : Gap::kSentence;
  }
  if (at_line_end) return Gap::kLine;
  return is_ascii_space(after[0]) || ends_with_any("、", "，") ? Gap::kWord : Gap::kCharacter;
}

// The widest gap from half of `target` to half as much again, and of those the nearest. 0 if there is none.
std::size_t best_cut(std::string_view text, std::size_t target, bool is_table) {
  // Only a row that is too long for a chunk is cut.
  const std::string_view near = text.substr(0, target + kMaxBytes);
  const std::size_t row_end = is_table ? std::min(near.rfind('\n', target), near.find('\n', target)) : kNoPosition;
  if (row_end != kNoPosition && row_end > 0) return row_end;
  std::size_t best = 0;
  Gap widest = Gap::kInCharacter;
  for (std::size_t distance = 0; distance <= target / 2; ++distance) {
    for (const std::size_t at : {target - distance, target + distance}) {
      if (at == 0 || at >= text.size()) continue;
      const Gap gap = gap_between(text.substr(0, at), text.substr(at));
      if (gap <= widest) continue;
      widest = gap;
      best = at;
    }
  }
  return best;
}

std::uint32_t position_at(const Block& block, const char& place) {
  const auto next = std::ranges::upper_bound(block.anchors, static_cast<std::size_t>(&place - block.text.data()), {},
                                             &Anchor::offset);
  return next == block.anchors.begin() ? 0 : std::prev(next)->position;
}

class Chunker {
 public:
  Chunker(const Embedder& embedder, const Poll& poll, std::string title, Unit unit)
      : embedder_(embedder),
        poll_(poll),
        title_(std::move(title)),
        limit_(std::min(kMaxTokens, embedder.most_tokens())),
        location_{unit} {
    measure_room();
  }

  void add(const Block& block) {
    // A heading that is too long for one, such as an unclosed tag leaves, is text.
    if (block.level > 0 && block.text.size() <= kMaxHeadingBytes) return begin_section(block);
    is_bare_heading_ = false;
    block_ = &block;
    const std::string_view text = block.text, header = text.substr(0, text.find('\n'));
    const bool repeats_header = block.is_table && header.size() < std::min(text.size(), kMaxBytes) &&
                                embedder_.count_tokens(header) < room_ / 4 &&
                                (text.size() > kMaxBytes || embedder_.count_tokens(text) > room_);
    if (!repeats_header) return add_text(text, block.is_table);
    end_chunk();
    header_ = std::string(header) + '\n';
    room_ -= embedder_.count_tokens(header);
    add_text(text.substr(header.size()), true);
    end_chunk();
    header_.clear();
    measure_room();
  }

  std::vector<Chunk> finish() {
    end_section(1);
    return std::move(chunks_);
  }

 private:
  void measure_room() {
    room_ = limit_ - std::min(embedder_.count_tokens(Chunk{heading_, "", title_}.passage()), limit_ / 2);
  }

  void add_text(std::string_view text, bool is_table) {
    // Cutting from the start keeps the earlier chunks of a growing file as they are.
    while (text.size() > 2 * kMaxBytes) {
      const std::size_t cut = best_cut(text, kMaxBytes, is_table);
      add_paragraph(text.substr(0, cut), is_table);
      text.remove_prefix(cut);
    }
    add_paragraph(text, is_table);
  }

  void begin_section(const Block& heading) {
    end_section(heading.level);
    std::erase_if(above_, [&](const Block* outer) { return outer->level >= heading.level; });
    above_.push_back(&heading);
    is_bare_heading_ = true;
    heading_ = heading.text;
    for (auto outer = above_.rbegin() + 1; outer != above_.rend(); ++outer) {
      if ((*outer)->text.size() + heading_.size() >= kMaxHeadingBytes) break;
      heading_.insert(0, (*outer)->text + " > ");
    }
    measure_room();
  }

  // A heading with nothing under it would otherwise be lost.
  void end_section(int next_level) {
    if (is_bare_heading_ && above_.back()->level >= next_level)
      chunks_.push_back({heading_, above_.back()->text, title_});
    end_chunk();
  }

  void add_paragraph(std::string_view text, bool is_table) {
    poll_();
    text = trim(text);
    if (text.empty()) return;
    const std::size_t tokens = text.size() > kMaxBytes ? room_ + 1 : embedder_.count_tokens(text);
    if (const std::size_t cut = tokens > room_ ? best_cut(text, text.size() / 2, is_table) : 0; cut > 0) {
      add_paragraph(text.substr(0, cut), is_table);
      add_paragraph(text.substr(cut), is_table);
      return;
    }
    if (tokens_ >= kEnoughTokens || tokens_ + tokens > room_ || content_.size() + text.size() > kMaxBytes) end_chunk();
    if (content_.empty()) location_.first = position_at(*block_, text.front());
    location_.last = position_at(*block_, text.back());
    content_.append(content_.empty() ? "" : "\n\n").append(text);
    tokens_ += tokens;
  }

  void end_chunk() {
    if (!content_.empty()) chunks_.push_back({heading_, header_ + std::exchange(content_, {}), title_, location_});
    tokens_ = 0;
  }

  const Embedder& embedder_;
  const Poll& poll_;
  const std::string title_;
  const std::size_t limit_;
  std::size_t room_ = 0;  // for content, under the present heading
  Location location_;     // of the content
  const Block* block_ = nullptr;
  std::vector<const Block*> above_;
  bool is_bare_heading_ = false;
  std::string heading_;
  std::string header_;  // of the table that is being split
  std::string content_;
  std::size_t tokens_ = 0;
  std::vector<Chunk> chunks_;
};

}  // namespace

std::vector<Chunk> chunk(const Document& document, const Embedder& embedder, const Poll& poll,
                         const std::string& title) {
  Chunker chunker(embedder, poll, title, document.unit);
  for (const Block& block : document.blocks) chunker.add(block);
  return chunker.finish();
}

}  // namespace nopal::retrieval
