#include "models/vision/family.h"

#include <cmath>

#include "models/language/families/configuration.h"
#include "support/json.h"

namespace nopal::vision {

Family::Family(const JsonFields& config, Positions its_positions, std::string_view usual_encoder)
    : positions(its_positions) {
  constexpr const char* kWhat = "the model's vision_config";
  if (!config.at("vision_config").is_object()) config.reject("vision_config", "an object");
  Json complete = Json::parse(usual_encoder);
  complete.update(config.at("vision_config"));
  const JsonFields encoder(complete, kWhat);

  layers = encoder.integer("num_hidden_layers", 1, 128, 12);
  width = encoder.integer("hidden_size", 1, 1 << 13);
  heads = encoder.integer("num_attention_heads", 1, width);
  if (width % heads != 0) encoder.reject("num_attention_heads", "a divisor of the width");
  hidden_width = encoder.integer("intermediate_size", 1, 1 << 16, 3072);
  activation = read_activation(encoder, "hidden_act", "gelu_pytorch_tanh");
  epsilon = encoder.number("layer_norm_eps", 0, 1, 1e-6);
  patch = encoder.integer("patch_size", 1, 64);
  language::require_one_of(encoder, "num_channels", {kChannels});
  if (positions == Positions::kResized) {
    position_side = std::sqrt(encoder.integer("num_patches", 1, kMaxTilePatches));
  } else if (positions == Positions::kByAxis) {
    position_side = encoder.integer("position_embedding_size", 1, 1 << 16, 10240);
  } else {
    image_side_ = encoder.integer("image_size", patch, patch * std::lround(std::sqrt(kMaxTilePatches)));
    position_side = image_side_ / patch;
  }
  output_width = JsonFields(config.at("text_config"), "the model's text_config").integer("hidden_size", 1, 1 << 16);
}

std::uint32_t Family::read_activation(const JsonFields& config, const char* key, const char* usual) {
  language::require_one_of(config, key, {"gelu", "gelu_pytorch_tanh"});
  return config.string(key, usual) == "gelu" ? NPL_GELU : NPL_GELU_TANH;
}

std::unique_ptr<Family> find_family(const Json& config) {
  const JsonFields fields(config, "the model's configuration");
  const std::string type = fields.string("model_type");
  if (type == "idefics3" || type == "smolvlm") return read_smolvlm(fields);
  if (type == "lfm2_vl" || type == "lfm2-vl") return read_lfm2_vl(fields);
  return type == "gemma4" ? read_gemma4(fields) : nullptr;
}

}  // namespace nopal::vision
