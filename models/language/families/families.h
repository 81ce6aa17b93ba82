// Every family. Each is defined in a file of its own, and listed in family.cpp.
#pragma once

#include <memory>
#include <string_view>

#include "models/language/families/family.h"

namespace nopal {
class JsonFields;
}

namespace nopal::language {

struct FamilyType {
  std::string_view model_type;
  std::unique_ptr<Family> (*read)(const JsonFields& config);
  std::string_view defaults = "{}";    // as JSON: transformers' values for keys that published files leave out
  std::string_view multimodal_type{};  // of a model that has this one as its "text_config"
};

template <class Kind>
std::unique_ptr<Family> make_family(const JsonFields& config) {
  return std::make_unique<Kind>(config);
}

extern const FamilyType kGemma3, kGemma4, kLfm2, kLfm2Moe, kLfm3, kLlama, kMinistral3, kMistral, kPhi3, kQwen2, kQwen3,
    kQwen35, kQwen3Moe, kQwen4, kSmolLm3;

}  // namespace nopal::language
