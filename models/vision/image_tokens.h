// The tokens that stand for an image in a prompt.
#pragma once

#include <vector>

#include "models/language/model_file.h"
#include "models/vision/family.h"

namespace nopal::vision {

class ImageTokens {
 public:
  // Fails unless the two fit each other. Both must outlive this.
  ImageTokens(const Family& family, const language::ModelFile& language);

  // Replaces each placeholder with the tokens of the next layout's tiles.
  std::vector<text::Token> expand(std::span<const text::Token> prompt, const std::vector<const Layout*>& layouts) const;
  // Where the rows of each tile start in a prompt that `expand` made from these layouts.
  std::vector<std::size_t> tile_positions(std::span<const text::Token> expanded,
                                          const std::vector<const Layout*>& layouts) const;

 private:
  const Family& family_;
  const text::Tokenizer& tokenizer_;
  // A template writes one for an image, and the model reads one for each of the image's rows.
  text::Token placeholder_;
};

}  // namespace nopal::vision
