#include "models/language/families/llama.h"

#include "models/language/families/configuration.h"
#include "models/language/families/rope.h"

namespace nopal::language {

Llama::Llama(const JsonFields& config) : Llama(config, read_attention(config)) {
  read_rope(config, attention_[0]);
  attention_.assign(layers, Attention(attention_[0]));
}

Llama::Llama(const JsonFields& config, const Attention& attention)
    : mlp_{.width = read_hidden_width(config), .bias = config.boolean("mlp_bias", false)} {
  read_common(config, *this);
  require_one_of(config, "hidden_act", {"silu"});
  attention_.assign(layers, attention);
}

kit::Tensor Llama::build(cact::Builder& graph, kit::Tensor ids, std::uint32_t cache_type) const {
  Decoder decoder(*this, graph, ids, cache_type);
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    decoder.begin_layer(layer);
    decoder.add(decoder.attend(decoder.norm("input_layernorm"), attention_[layer]));
    decoder.add(feed_forward(decoder, decoder.norm("post_attention_layernorm"), layer));
  }
  return decoder.head("norm");
}

constinit const FamilyType kLlama{"llama", make_family<Llama>};

}  // namespace nopal::language
