// What Liquid's families share: most layers have a short gated convolution in place of attention.
#pragma once

#include "models/language/families/decoder.h"
#include "models/language/families/families.h"

namespace nopal::language {

class Lfm : public Family {
 public:
  Import import_of(std::string_view tensor) const override;

 protected:
  Lfm(const JsonFields& config, std::uint32_t hidden_width);

  kit::Tensor convolve(cact::Builder& graph, Decoder& decoder, kit::Tensor x) const;

  GatedMlp mlp_;

 private:
  std::uint32_t taps_;
  bool conv_bias_;
};

}  // namespace nopal::language
