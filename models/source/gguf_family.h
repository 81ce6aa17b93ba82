// What differs between GGUF architectures, as data.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace nopal::source {

class GgufFile;

// Names leave out ".weight" and ".bias", and '#' stands for a layer's number.
struct ModuleName {
  std::string_view gguf;
  std::string_view hugging_face;
  bool rotary = false;  // its output goes through RoPE
};

struct GgufFamily {
  std::string_view architecture;
  std::string_view model_type;
  std::string_view activation;
  // RoPE turns pairs of a head's values. Hugging Face keeps a pair half a head apart; if this is set, the file has
  // its rows reordered to make them neighbours.
  bool pairs_are_adjacent;
  std::span<const ModuleName> modules;
};

// Fails, naming the architecture, if it has no family.
const GgufFamily& find_family(const GgufFile& file);

struct TranslatedName {
  std::string name;
  bool pairs_are_adjacent;
};

// Nothing if the family has no such tensor.
std::optional<TranslatedName> translate_name(const GgufFamily& family, std::string_view gguf_name);

}  // namespace nopal::source
