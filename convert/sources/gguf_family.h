// What differs between GGUF architectures.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "support/json_fwd.h"

namespace nopal::source {

class DerivedSource;
class GgufFile;
class GgufOptions;
class TensorStore;

// Names leave out ".weight" and ".bias", and '#' stands for a layer's number.
struct ModuleName {
  std::string_view gguf;
  std::string_view hugging_face;
  bool is_buffer = false;  // which has no ".weight" in Hugging Face's layout
};

enum class GgufUse {
  kGenerates,
  kEmbeds,
  kEither,  // it embeds if the file says how to pool
};

struct GgufFamily {
  std::string_view architecture;
  std::string_view model_type;
  // Completes a config.json that has what all architectures share.
  void (*read_options)(GgufOptions& options, const TensorStore& store, Json& config);
  // Those that most architectures lack, or name differently.
  std::span<const ModuleName> modules;
  // RoPE turns pairs of a head's values. Hugging Face keeps a pair half a head apart; if this is set, the file has
  // its rows reordered to make them neighbours.
  bool pairs_are_adjacent = false;
  float norm_offset = 0;  // what the file has added to the gains of norms
  bool has_partial_rope = false;
  // Undoes what else the file has done to the tensors, which have their new names by then.
  void (*restore)(DerivedSource& source) = nullptr;
  GgufUse use = GgufUse::kGenerates;
  bool is_decoder = true;  // otherwise `read_options` starts from nothing
};

// Fails, naming the architecture, if it has no family.
const GgufFamily& find_family(const GgufFile& file);

bool embeds(const GgufFile& file, const GgufFamily& family);

struct TranslatedName {
  std::string name;
  bool pairs_are_adjacent;
  float offset;
};

// Nothing if the family has no such tensor.
std::optional<TranslatedName> translate_name(const GgufFamily& family, std::string_view gguf_name);

}  // namespace nopal::source
