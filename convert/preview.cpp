#include "convert/preview.h"

#include "convert/recipes/language.h"
#include "convert/recipes/vision.h"
#include "models/vision/model.h"
#include "support/json.h"
#include "support/strings.h"

namespace nopal::convert {
namespace {

Json describe_source(std::unique_ptr<source::Source> source, const std::string& source_name, cact::Writer& writer) {
  const Json config = source->config();
  if (const std::unique_ptr<EncoderRecipe> recipe = find_encoder_recipe(*source)) {
    return describe_encoder(*recipe, source::DerivedSource(std::move(source)), source_name, writer);
  }
  if (!vision::sees(*source)) return describe_language(*source, source_name, writer);
  auto derived = std::make_unique<source::DerivedSource>(std::move(source));
  const Json encoder = vision::read_recipe(config)->describe(*derived, writer);
  Json metadata = describe_language(*vision::language_source(std::move(derived)), source_name, writer);
  metadata["family"] = config["model_type"];
  metadata["components"][vision::kComponent] = encoder;
  return metadata;
}

}  // namespace

void write_preview(const Path& source_path, const std::string& source_name, File& output) {
  std::unique_ptr<source::Source> source = source::open_source(source_path, false);
  Json tensors = Json::array();
  std::int64_t parameters = 0;
  for (const source::TensorInfo& tensor : source->tensors()) {
    tensors.push_back({{"name", tensor.name},
                       {"type", ascii_lower(tensor.type)},
                       {"shape", {tensor.rows(), tensor.columns()}},
                       {"bytes", tensor.bytes}});
    parameters += tensor.rows() * tensor.columns();
  }
  cact::Writer writer(output);
  Json metadata = describe_source(std::move(source), source_name, writer);
  metadata["parameters"] = parameters;
  metadata["source_tensors"] = std::move(tensors);
  writer.finish(metadata);
}

}  // namespace nopal::convert
