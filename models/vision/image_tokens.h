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

  // A template writes one for an image, and the model reads one for each of the image's rows.
  text::Token placeholder() const { return placeholder_; }
  // Replaces each placeholder with the tokens of the next layout's tiles.
  std::vector<text::Token> expand(std::span<const text::Token> prompt, const std::vector<const Layout*>& layouts) const;

 private:
  const Family& family_;
  const text::Tokenizer& tokenizer_;
  text::Token placeholder_;
};

}  // namespace nopal::vision
