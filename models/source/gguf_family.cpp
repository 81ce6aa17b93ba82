#include "models/source/gguf_family.h"

#include "models/source/gguf_file.h"
#include "models/source/input.h"
#include "support/error.h"

namespace nopal::source {
namespace {

constexpr ModuleName kLlamaModules[] = {
    {"token_embd", "model.embed_tokens"},
    {"blk.#.attn_norm", "model.layers.#.input_layernorm"},
    {"blk.#.attn_q", "model.layers.#.self_attn.q_proj", true},
    {"blk.#.attn_k", "model.layers.#.self_attn.k_proj", true},
    {"blk.#.attn_v", "model.layers.#.self_attn.v_proj"},
    {"blk.#.attn_output", "model.layers.#.self_attn.o_proj"},
    {"blk.#.ffn_norm", "model.layers.#.post_attention_layernorm"},
    {"blk.#.ffn_gate", "model.layers.#.mlp.gate_proj"},
    {"blk.#.ffn_up", "model.layers.#.mlp.up_proj"},
    {"blk.#.ffn_down", "model.layers.#.mlp.down_proj"},
    {"output_norm", "model.norm"},
    {"output", "lm_head"},
};

constexpr GgufFamily kFamilies[] = {
    {.architecture = "llama",
     .model_type = "llama",
     .activation = "silu",
     .pairs_are_adjacent = true,
     .modules = kLlamaModules},
};

// The number that stands for '#', which is empty if the pattern has none.
std::optional<std::string_view> match(std::string_view pattern, std::string_view module) {
  const std::size_t mark = pattern.find('#');
  if (mark == std::string_view::npos) return module == pattern ? std::optional(std::string_view()) : std::nullopt;
  if (!module.starts_with(pattern.substr(0, mark))) return {};
  const std::string_view layer = module.substr(mark, module.find_first_not_of("0123456789", mark) - mark);
  if (layer.empty() || module.substr(mark + layer.size()) != pattern.substr(mark + 1)) return {};
  return layer;
}

}  // namespace

const GgufFamily& find_family(const GgufFile& file) {
  if (const std::string_view type = file.string("general.type", "model"); type != "model") {
    fail(ErrorKind::kUnsupported, "{} is a GGUF file of type {}, not a model", file.path(), quote(type));
  }
  const std::string_view architecture = file.string("general.architecture");
  std::string supported;
  for (const GgufFamily& family : kFamilies) {
    if (family.architecture == architecture) return family;
    supported.append(supported.empty() ? "" : ", ").append(family.architecture);
  }
  fail(ErrorKind::kUnsupported, "{} has the architecture {}; supported in GGUF files: {}", file.path(),
       quote(architecture), supported);
}

std::optional<TranslatedName> translate_name(const GgufFamily& family, std::string_view gguf_name) {
  if (!gguf_name.ends_with(".weight") && !gguf_name.ends_with(".bias")) return {};
  const std::size_t dot = gguf_name.rfind('.');
  for (const ModuleName& module : family.modules) {
    const auto layer = match(module.gguf, gguf_name.substr(0, dot));
    if (!layer) continue;
    std::string name(module.hugging_face);
    if (!layer->empty()) name.replace(name.find('#'), 1, *layer);
    return TranslatedName{name.append(gguf_name.substr(dot)), module.rotary && family.pairs_are_adjacent};
  }
  return {};
}

}  // namespace nopal::source
