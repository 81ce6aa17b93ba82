#include "models/vision/image_tokens.h"

#include <algorithm>

#include "support/error.h"

namespace nopal::vision {

ImageTokens::ImageTokens(const Family& family, const language::ModelFile& language)
    : family_(family), tokenizer_(language.tokenizer()) {
  const std::optional<text::Token> placeholder = tokenizer_.find(family.image_token);
  if (!placeholder || family.output_width != language.family().width) {
    fail(ErrorKind::kBadFile, "the language model of {} lacks the token {}, or the width of its vision encoder",
         language.reader().name(), family.image_token);
  }
  placeholder_ = *placeholder;
}

std::vector<text::Token> ImageTokens::expand(std::span<const text::Token> prompt,
                                             const std::vector<const Layout*>& layouts) const {
  if (const std::size_t shown = std::ranges::count(prompt, placeholder_); shown != layouts.size()) {
    fail(ErrorKind::kInvalidArgument,
         "the model's chat template shows {} images, but the chat has {}; put images in the user's messages", shown,
         layouts.size());
  }
  std::vector<text::Token> tokens;
  const auto add_text = [&](const std::string& text) {
    std::ranges::copy(tokenizer_.encode(text), std::back_inserter(tokens));
  };
  auto next = layouts.begin();
  for (const text::Token token : prompt) {
    if (token != placeholder_) {
      tokens.push_back(token);
      continue;
    }
    const Layout& layout = **next++;
    for (const Tile& tile : layout.tiles) {
      add_text(tile.lead);
      tokens.insert(tokens.end(), family_.tokens_of(tile), placeholder_);
    }
    add_text(layout.tail);
  }
  return tokens;
}

std::vector<std::size_t> ImageTokens::tile_positions(std::span<const text::Token> expanded,
                                                     const std::vector<const Layout*>& layouts) const {
  std::vector<std::size_t> positions;
  std::size_t end = 0;
  for (const Layout* layout : layouts) {
    for (const Tile& tile : layout->tiles) {
      positions.push_back(std::ranges::find(expanded.subspan(end), placeholder_) - expanded.begin());
      end = positions.back() + family_.tokens_of(tile);
    }
  }
  return positions;
}

}  // namespace nopal::vision
