#include "models/embedding/decoder.h"

#include <algorithm>

#include "support/json.h"

namespace nopal::embedding {

bool is_decoder(const std::string& model_type) { return model_type == "qwen3" || model_type == "gemma3_text"; }

std::unique_ptr<language::Family> read_decoder(Json config) {
  // A text is read in one step, whose memory grows with its length.
  constexpr std::uint32_t kMaxTokens = 8192;
  constexpr const char* kBothWays = "use_bidirectional_attention";
  const JsonFields fields(config, "the model's configuration");
  const bool is_causal = fields.string("model_type") != "gemma3_text" || !fields.boolean(kBothWays, false);
  // A model that generates text is refused for these.
  config.erase(kBothWays);
  config.erase("architectures");
  std::unique_ptr<language::Family> family = language::read_family(config);
  family->gives_hidden_states = true;
  family->is_causal = is_causal;
  family->context = std::min(family->context, kMaxTokens);
  return family;
}

}  // namespace nopal::embedding
