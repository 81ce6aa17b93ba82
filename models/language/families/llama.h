// The Llama family, SmolLM2 among it. Families that differ only in their attention or their MLP derive from it.
#pragma once

#include <vector>

#include "models/language/families/decoder.h"
#include "models/language/families/families.h"

namespace nopal::language {

class Llama : public Family {
 public:
  explicit Llama(const JsonFields& config);

  kit::Tensor build(cact::Builder& graph, kit::Tensor ids, std::uint32_t cache_type) const override;

 protected:
  // For a family that reads its own RoPE.
  Llama(const JsonFields& config, const Attention& attention);

  virtual kit::Tensor feed_forward(Decoder& decoder, kit::Tensor x, std::uint32_t /*layer*/) const {
    return decoder.mlp(x, mlp_);
  }

  std::vector<Attention> attention_;  // by layer

 private:
  GatedMlp mlp_;
};

}  // namespace nopal::language
