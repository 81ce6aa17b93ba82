#include "convert/recipes/gemma4_assistant.h"

#include <cmath>

#include "models/language/families/gemma4_assistant.h"

namespace nopal::language {
namespace {

// It cannot run without its model, so it is not calibrated. A guess reads so few weights that half precision costs
// little.
class AssistantRecipe : public convert::EncoderRecipe {
 public:
  explicit AssistantRecipe(const Json& config) : shape_(config) {
    component = kAssistantComponent;
    runs_alone = false;
  }

  void arrange(source::DerivedSource& source) const override {
    for (std::uint32_t layer = 0; layer < shape_.text->layers; ++layer) {
      const std::string name = fmt::format("model.layers.{}.layer_scalar", layer);
      source.define(name, {shape_.text->width}, [width = shape_.text->width, scalar = source.original(name, {1})[0]] {
        return std::vector(width, scalar);
      });
    }
    source.drop("lm_head.weight");
    if (shape_.clusters == 0) return;
    // With each cluster's rows together, scoring one is a small matrix product.
    std::vector<source::DerivedSource::Run> rows;
    for (const std::uint32_t token : token_ordering(source)) rows.push_back({kEmbedding, token, 1});
    source.gather("clusters.weight", rows);
    source.drop(kEmbedding);
    source.drop(kOrdering);
  }

  std::vector<cact::Builder> graphs(const cact::TensorLookup& lookup) const override {
    std::vector<cact::Builder> all;
    all.push_back(AssistantNetwork(shape_, lookup, nullptr).graph);
    return all;
  }

  Json describe(const source::DerivedSource& source, cact::Writer& writer) const override {
    if (shape_.clusters > 0) {
      const std::vector<std::uint32_t> tokens = token_ordering(source);
      writer.add_blob(component + "/token_ordering", std::as_bytes(std::span(tokens)));
    }
    return {{"config", source.config()}};
  }

 private:
  static constexpr const char* kEmbedding = "model.embed_tokens.weight";
  static constexpr const char* kOrdering = "masked_embedding.token_ordering";

  std::vector<std::uint32_t> token_ordering(const source::DerivedSource& source) const {
    std::vector<std::uint32_t> tokens;
    for (const float token : source.original(kOrdering, {shape_.text->vocabulary})) {
      if (std::isnan(token) || token < 0 || token >= static_cast<float>(shape_.text->vocabulary))
        fail(ErrorKind::kBadFile, "tensor {} holds {}, which is not a token", kOrdering, token);
      tokens.push_back(static_cast<std::uint32_t>(token));
    }
    return tokens;
  }

  AssistantShape shape_;
};

}  // namespace

std::unique_ptr<convert::EncoderRecipe> read_assistant_recipe(const Json& config) {
  return std::make_unique<AssistantRecipe>(config);
}

}  // namespace nopal::language
