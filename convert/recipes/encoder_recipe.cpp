#include "convert/recipes/encoder_recipe.h"
#include "convert/recipes/embedding.h"
#include "convert/recipes/gemma4_assistant.h"
#include "convert/recipes/parakeet.h"
#include "convert/recipes/speaker_encoder.h"
#include "convert/recipes/whisper.h"
#include "models/embedding/decoder.h"
#include "models/language/families/gemma4_assistant.h"
#include "support/json.h"

namespace nopal::convert {

Json describe_encoder(const EncoderRecipe& recipe, const source::DerivedSource& source, const std::string& source_name,
                      cact::Writer& writer) {
  const Json settings = recipe.describe(source, writer);
  return {{"source", source_name},
          {"license", source.license()},
          {"family", source.config().at("model_type")},
          {"parameters", nullptr},
          {"components", {{recipe.component, settings}}}};
}

std::unique_ptr<EncoderRecipe> find_encoder_recipe(const Json& config, bool has_modules) {
  const JsonFields fields(config, "the model's configuration");
  const std::string type = fields.string("model_type");
  if (type == language::kAssistantType) return language::read_assistant_recipe(config);
  if (speech::parakeet::is_parakeet(type)) return speech::parakeet::read_recipe(fields);
  if (type == "whisper") return speech::whisper::read_recipe(fields);
  if (type == "resemblyzer") return speech::speakers::make_recipe();
  if (embedding::is_bert(type)) return embedding::read_recipe(config);
  const std::vector<std::string> names = fields.strings("architectures");
  const bool is_headless = !names.empty() && names[0].ends_with("Model");
  const bool generates = names.empty() || names[0].ends_with("ForCausalLM");
  if (embedding::is_decoder(type) && (is_headless || (generates && has_modules))) return embedding::read_recipe(config);
  return nullptr;
}

std::unique_ptr<EncoderRecipe> find_encoder_recipe(const source::Source& source) {
  return find_encoder_recipe(source.config(), !source.side_file("modules.json").is_null());
}

}  // namespace nopal::convert
