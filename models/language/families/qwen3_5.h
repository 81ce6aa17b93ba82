// What Qwen3.5 and Qwen4 share: the gated delta rule in three layers of four, and gated attention in the rest.
#pragma once

#include <vector>

#include "models/language/families/decoder.h"
#include "models/language/families/families.h"

namespace nopal::language {

class DeltaQwen : public Family {
 public:
  Import import_of(std::string_view tensor) const override;

 protected:
  // `attention_type` is the family's name for a layer that attends.
  DeltaQwen(const JsonFields& config, std::string_view attention_type);

  // The layer's delta rule or attention.
  kit::Tensor mix_tokens(cact::Builder& graph, Decoder& decoder, kit::Tensor x, std::uint32_t layer) const;

  GatedMlp mlp_;
  std::uint32_t output_gate_ = NPL_SILU;

 private:
  Attention attention_;
  npl_delta_rule delta_{};
  std::uint32_t taps_;
  std::vector<bool> is_linear_;  // by layer
};

}  // namespace nopal::language
