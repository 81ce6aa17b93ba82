#include "models/convert/encoder.h"
#include "models/embedding/recipe.h"
#include "models/speech/parakeet/recipe.h"
#include "models/speech/whisper/recipe.h"
#include "support/json.h"

namespace nopal::convert {

std::unique_ptr<Encoder> find_encoder(const Json& config) {
  const JsonFields fields(config, "the model's configuration");
  const std::string type = fields.string("model_type");
  if (type == "parakeet_ctc" || type == "parakeet_tdt") return speech::parakeet::read_recipe(fields);
  if (type == "whisper") return speech::whisper::read_recipe(fields);
  if (embedding::is_bert(type)) return embedding::read_recipe(config);
  return nullptr;
}

}  // namespace nopal::convert
