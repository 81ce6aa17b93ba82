#include "models/language/families/family.h"

#include "models/language/families/families.h"
#include "support/json.h"

namespace nopal::language {
namespace {

constexpr const char* kWhat = "the model's configuration";
constexpr const FamilyType* kFamilies[] = {&kLlama, &kQwen2,   &kQwen3,  &kQwen3Moe, &kQwen35,
                                           &kQwen4, &kGemma3,  &kGemma4, &kLfm2,     &kLfm2Moe,
                                           &kLfm3,  &kSmolLm3, &kPhi3,   &kMistral,  &kMinistral3};

const FamilyType& find_type(const std::string& model_type) {
  std::string known;
  for (const FamilyType* type : kFamilies) {
    if (type->model_type == model_type) return *type;
    known += fmt::format("{}{}", known.empty() ? "" : ", ", type->model_type);
  }
  fail(ErrorKind::kUnsupported, "the architecture \"{:.80}\" is not supported; the supported ones are: {}", model_type,
       known);
}

void refuse_other_uses(const JsonFields& config, const FamilyType& type) {
  const Json* quantization = config.find("quantization_config");
  const bool is_gemmas_own = &type == &kGemma4 && quantization != nullptr && quantization->is_object() &&
                             quantization->value("quant_method", Json()) == "gemma";
  if (quantization != nullptr && !is_gemmas_own) {
    fail(ErrorKind::kUnsupported, "the model has a quantization_config; convert the unquantized model instead");
  }
  for (const std::string& name : config.strings("architectures")) {
    if (name.ends_with("ForCausalLM") || name.ends_with("ForConditionalGeneration")) continue;
    fail(ErrorKind::kUnsupported, "the architecture \"{:.80}\" is not supported, since it does not generate text",
         name);
  }
}

}  // namespace

Json text_config(const Json& config) {
  const JsonFields fields(config, kWhat);
  constexpr const char* kTied = "tie_word_embeddings";
  Json found;  // of several families, the one that the text's own type names, or else the first
  for (const FamilyType* type : kFamilies) {
    if (type->multimodal_type.empty() || type->multimodal_type != fields.string("model_type")) continue;
    Json text = fields.at("text_config");
    if (!text.is_object()) fields.reject("text_config", "an object");
    if (!found.is_null() && text.value("model_type", Json()) != Json(type->model_type)) continue;
    text["model_type"] = type->model_type;
    if (const Json* tied = fields.find(kTied); tied != nullptr && !text.contains(kTied)) text[kTied] = *tied;
    found = std::move(text);
  }
  return found.is_null() ? config : found;
}

std::unique_ptr<Family> read_family(const Json& config) {
  const Json text = text_config(config);
  const FamilyType& type = find_type(JsonFields(text, kWhat).string("model_type"));
  refuse_other_uses(JsonFields(config, kWhat), type);
  Json complete = Json::parse(type.defaults);
  complete.update(text);
  std::unique_ptr<Family> family = type.read(JsonFields(complete, kWhat));
  family->name = type.model_type;
  return family;
}

Network::Network(const Family& family, cact::TensorLookup lookup, std::uint32_t cache_type)
    : graph(std::move(lookup), kComponent) {
  try {
    logits = family.build(graph, graph.input("ids", NPL_I32, 1), cache_type);
  } catch (const kit::ShapeError& error) {
    cact::fail_misfit(error);
  }
}

}  // namespace nopal::language
