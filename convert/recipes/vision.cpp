#include "convert/recipes/vision.h"

#include "convert/recipes/gemma4_arrangement.h"
#include "convert/recipes/vision_sample.h"
#include "convert/sources/transpose.h"
#include "models/vision/model.h"
#include "support/json.h"

namespace nopal::vision {
namespace {

using Renaming = std::pair<std::string_view, std::string_view>;

constexpr Renaming kLanguageNames[] = {
    {"model.text_model.", "model."}, {"model.language_model.", "model."}, {"lm_head.", "lm_head."}};
constexpr Renaming kEncoderNames[] = {
    {"model.vision_tower.vision_model.", ""}, {"model.vision_tower.", ""}, {"model.vision_model.", ""}, {"model.", ""}};

// Renames by the first prefix that matches. Empty if none does.
std::string renamed(const std::string& name, std::span<const Renaming> renamings) {
  for (const auto& [theirs, ours] : renamings) {
    if (name.starts_with(theirs)) return std::string(ours) + name.substr(theirs.size());
  }
  return {};
}

// transformers has kept these settings in each of three places.
Json read_preprocessor(const source::Source& source) {
  const Json processor = source.side_file("processor_config.json");
  const Json nested = processor.is_object() ? processor.value("image_processor", Json()) : Json();
  Json settings;
  for (const Json& part : {source.side_file("preprocessor_config.json"), processor, nested}) {
    if (part.is_object()) settings.update(part);
  }
  if (settings.is_null()) {
    fail(ErrorKind::kNotFound,
         "the model has neither preprocessor_config.json nor processor_config.json; download them");
  }
  settings.erase("image_processor");
  // LFM2-VL's first files describe only the last step, after code of the publisher's own has resized the image.
  if (settings.value("image_processor_type", Json()) == "Siglip2ImageProcessor") settings.erase("do_resize");
  return settings;
}

class VisionRecipe final : public convert::EncoderRecipe {
 public:
  explicit VisionRecipe(const Json& config) : family_(find_family(config)) {
    component = kComponent;
    default_bits = 8;  // at 6, SmolVLM's encoder alone can cost an answer about a screenshot a KL of 0.25
  }

  void arrange(source::DerivedSource& source) const override {
    convert::join_clipping_limits(source);
    for (const source::TensorInfo& tensor : std::vector(source.tensors())) {
      const std::string name = renamed(tensor.name, kEncoderNames);
      const bool is_pooler = name.starts_with("head.");
      if (is_pooler || !renamed(tensor.name, kLanguageNames).empty()) {
        source.drop(tensor.name);
      } else if (!name.empty()) {
        source.rename(tensor.name, name);
        rearrange(source, name, tensor);
      }
    }
    if (family_->positions == Positions::kByAxis) convert::arrange_gemma4_vision(source, *family_);
  }

  std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const override {
    Networks networks(*family_, lookup, NPL_F16);
    std::vector<cact::Builder> all;
    all.push_back(std::move(networks.encoder));
    all.push_back(std::move(networks.projector));
    return all;
  }

  bool keeps_half_precision(const std::string& name) const override { return name.starts_with("vision/embeddings."); }

  Json describe(const source::DerivedSource& source, cact::Writer& /*writer*/) const override {
    const Json preprocessor = read_preprocessor(source);
    family_->read_tiler({preprocessor, "the model's preprocessor"});
    return {{"config", source.config()}, {"preprocessor", preprocessor}};
  }

  // Runs one detail tile and the whole image. For the built-in sample, it runs only the whole image.
  std::vector<convert::Rows> run_sample(const host::Runtime& runtime, const cact::Reader& file, const Path& input,
                                        Reporter& /*reporter*/) const override {
    const Model model(runtime, file);
    Image image = input.empty() ? sample_image(0) : decode(read_image(input));
    std::vector<Tile> tiles = model.tiler().lay_out(image.size, input.empty() ? Detail::kLow : Detail::kHigh).tiles;
    if (tiles.size() > 2) tiles = {tiles[tiles.size() / 2], tiles.back()};
    Reporter silent;
    std::vector<convert::Rows> outputs;
    for (std::vector<float>& rows : model.encode(std::move(image), tiles, silent).tiles) {
      outputs.push_back({family_->output_width, std::move(rows)});
    }
    return outputs;
  }

 private:
  // The patch convolution becomes a matrix over a patch's pixels in memory order, and interpolated position embeddings
  // are transposed.
  void rearrange(source::DerivedSource& source, const std::string& name, const source::TensorInfo& stored) const {
    const std::int64_t width = family_->width, patch = family_->patch, side = family_->position_side;
    if (name == std::string(kPatchModule) + ".weight" && stored.shape.size() == 4) {
      source.define(name, {width, family_->patch_values()}, [=, &source] {
        return source::transposed(source.original(stored.name, {width, kChannels, patch, patch}), kChannels,
                                  patch * patch);
      });
    } else if (name == std::string(kPositionModule) + ".weight" && family_->positions == Positions::kResized) {
      source.define(name, {width, side * side}, [=, &source] {
        return source::transposed(source.original(stored.name, {side * side, width}), side * side, width);
      });
    }
  }

  std::unique_ptr<Family> family_;
};

class LanguageSource final : public source::DerivedSource {
 public:
  explicit LanguageSource(std::unique_ptr<Source> whole)
      : DerivedSource(std::move(whole)), config_(language_config(base().config())) {
    for (const source::TensorInfo& tensor : base().tensors()) {
      const std::string name = renamed(tensor.name, kLanguageNames);
      name.empty() ? drop(tensor.name) : rename(tensor.name, name);
    }
    convert::pad_layer_embeddings(*this, base().config());
  }

  const Json& config() const override { return config_; }

  // The processor's, which knows of images, before the tokenizer's.
  std::string chat_template() const override {
    constexpr const char* kFile = "chat_template.json";
    const Json file = side_file(kFile);
    return file.is_null() ? base().chat_template() : JsonFields(file, kFile).string("chat_template");
  }

 private:
  Json config_;
};

}  // namespace

bool sees(const Json& config) { return find_family(config) != nullptr; }

// Fine-tunes of Gemma 4 on text often keep its configuration, and leave out its encoder or its processor.
bool sees(const source::Source& source) {
  const std::unique_ptr<Family> family = find_family(source.config());
  if (!family || family->positions != Positions::kByAxis) return family != nullptr;
  return !source.side_file("processor_config.json").is_null() &&
         (source.tensors().empty() ||
          source.find_tensor("model.vision_tower.patch_embedder.input_proj.weight") != nullptr);
}

std::unique_ptr<convert::EncoderRecipe> read_recipe(const Json& config) {
  return std::make_unique<VisionRecipe>(config);
}

Json language_config(const Json& config) {
  const std::unique_ptr<Family> family = find_family(config);
  Json text = config.at("text_config");
  const JsonFields fields(text, "the model's text_config");
  text["model_type"] = fields.string("model_type", family->language_type);
  // If it is tied here but brings a head of its own, conversion unties it.
  text["tie_word_embeddings"] =
      family->is_tied || fields.boolean("tie_word_embeddings", family->language_type == "gemma4_text");
  for (const char* key : {"architectures", "quantization_config"}) {
    if (config.contains(key)) text[key] = config[key];
  }
  return text;
}

std::unique_ptr<source::Source> language_source(std::unique_ptr<source::Source> whole) {
  return std::make_unique<LanguageSource>(std::move(whole));
}

}  // namespace nopal::vision
