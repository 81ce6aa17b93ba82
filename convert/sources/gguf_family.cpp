#include "convert/sources/gguf_family.h"

#include "convert/sources/gguf_architectures.h"
#include "convert/sources/gguf_embedder.h"
#include "convert/sources/gguf_file.h"
#include "convert/sources/gguf_qwen35.h"
#include "convert/sources/input.h"
#include "support/error.h"

namespace nopal::source {
namespace {

constexpr ModuleName kCommonModules[] = {
    {"token_embd", "model.embed_tokens"},
    {"blk.#.attn_norm", "model.layers.#.input_layernorm"},
    {"blk.#.attn_q", "model.layers.#.self_attn.q_proj"},
    {"blk.#.attn_k", "model.layers.#.self_attn.k_proj"},
    {"blk.#.attn_v", "model.layers.#.self_attn.v_proj"},
    {"blk.#.attn_q_norm", "model.layers.#.self_attn.q_norm"},
    {"blk.#.attn_k_norm", "model.layers.#.self_attn.k_norm"},
    {"blk.#.attn_output", "model.layers.#.self_attn.o_proj"},
    {"blk.#.ffn_norm", "model.layers.#.post_attention_layernorm"},
    {"blk.#.ffn_gate", "model.layers.#.mlp.gate_proj"},
    {"blk.#.ffn_up", "model.layers.#.mlp.up_proj"},
    {"blk.#.ffn_down", "model.layers.#.mlp.down_proj"},
    {"output_norm", "model.norm"},
    {"output", "lm_head"},
};

constexpr ModuleName kGemmaModules[] = {
    {"blk.#.post_attention_norm", "model.layers.#.post_attention_layernorm"},
    {"blk.#.ffn_norm", "model.layers.#.pre_feedforward_layernorm"},
    {"blk.#.post_ffw_norm", "model.layers.#.post_feedforward_layernorm"},
    {"per_layer_token_embd", "model.embed_tokens_per_layer"},
    {"per_layer_model_proj", "model.per_layer_model_projection"},
    {"per_layer_proj_norm", "model.per_layer_projection_norm"},
    {"blk.#.inp_gate", "model.layers.#.per_layer_input_gate"},
    {"blk.#.proj", "model.layers.#.per_layer_projection"},
    {"blk.#.post_norm", "model.layers.#.post_per_layer_input_norm"},
    {"blk.#.layer_output_scale", "model.layers.#.layer_scalar", true},
    {"dense_2", "2_Dense/linear"},
    {"dense_3", "3_Dense/linear"},
};

constexpr ModuleName kLfm2Modules[] = {
    {"blk.#.attn_norm", "model.layers.#.operator_norm"},
    {"blk.#.attn_q_norm", "model.layers.#.self_attn.q_layernorm"},
    {"blk.#.attn_k_norm", "model.layers.#.self_attn.k_layernorm"},
    {"blk.#.attn_output", "model.layers.#.self_attn.out_proj"},
    {"blk.#.shortconv.in_proj", "model.layers.#.conv.in_proj"},
    {"blk.#.shortconv.conv", "model.layers.#.conv.conv"},
    {"blk.#.shortconv.out_proj", "model.layers.#.conv.out_proj"},
    {"blk.#.ffn_norm", "model.layers.#.ffn_norm"},
    {"blk.#.ffn_gate", "model.layers.#.feed_forward.w1"},
    {"blk.#.ffn_up", "model.layers.#.feed_forward.w3"},
    {"blk.#.ffn_down", "model.layers.#.feed_forward.w2"},
    {"token_embd_norm", "model.embedding_norm"},
    {"blk.#.ffn_gate_inp", "model.layers.#.feed_forward.gate"},
    {"blk.#.exp_probs_b", "model.layers.#.feed_forward.expert_bias", true},
    {"blk.#.ffn_gate_exps", "model.layers.#.feed_forward.experts.gate_proj"},
    {"blk.#.ffn_up_exps", "model.layers.#.feed_forward.experts.up_proj"},
    {"blk.#.ffn_gate_up_exps", "model.layers.#.feed_forward.experts.gate_up_proj", true},
    {"blk.#.ffn_down_exps", "model.layers.#.feed_forward.experts.down_proj"},
};

constexpr ModuleName kLfm3Modules[] = {
    {"blk.#.attn_norm", "model.layers.#.operator_norm"},
    {"blk.#.attn_gate", "model.layers.#.self_attn.gate_proj"},
    {"blk.#.shortconv.in_proj", "model.layers.#.conv.in_proj"},
    {"blk.#.shortconv.conv", "model.layers.#.conv.conv"},
    {"blk.#.shortconv.out_proj", "model.layers.#.conv.out_proj"},
    {"blk.#.post_attention_norm", "model.layers.#.post_operator_norm"},
    {"blk.#.ffn_norm", "model.layers.#.ffn_norm"},
    {"blk.#.ffn_gate", "model.layers.#.feed_forward.w1"},
    {"blk.#.ffn_up", "model.layers.#.feed_forward.w3"},
    {"blk.#.ffn_down", "model.layers.#.feed_forward.w2"},
    {"blk.#.post_ffw_norm", "model.layers.#.post_ffn_norm"},
    {"output_norm", "model.embedding_norm"},
};

constexpr ModuleName kQwen3MoeModules[] = {
    {"blk.#.ffn_gate_inp", "model.layers.#.mlp.gate"},
    {"blk.#.ffn_gate_exps", "model.layers.#.mlp.experts.gate_proj"},
    {"blk.#.ffn_up_exps", "model.layers.#.mlp.experts.up_proj"},
    {"blk.#.ffn_gate_up_exps", "model.layers.#.mlp.experts.gate_up_proj", true},
    {"blk.#.ffn_down_exps", "model.layers.#.mlp.experts.down_proj"},
};

constexpr ModuleName kQwen35Modules[] = {
    {"blk.#.post_attention_norm", "model.layers.#.post_attention_layernorm"},
    {"blk.#.attn_qkv", "model.layers.#.linear_attn.in_proj_qkv"},
    {"blk.#.attn_gate", "model.layers.#.linear_attn.in_proj_z"},
    {"blk.#.attn_qkv_gate", "model.layers.#.linear_attn.in_proj_qkv_z"},
    {"blk.#.ssm_beta", "model.layers.#.linear_attn.in_proj_b"},
    {"blk.#.ssm_alpha", "model.layers.#.linear_attn.in_proj_a"},
    {"blk.#.ssm_beta_alpha", "model.layers.#.linear_attn.in_proj_b_a"},
    {"blk.#.ssm_conv1d", "model.layers.#.linear_attn.conv1d"},
    {"blk.#.ssm_a", "model.layers.#.linear_attn.A_log", true},
    {"blk.#.ssm_dt", "model.layers.#.linear_attn.dt_bias", true},
    {"blk.#.ssm_norm", "model.layers.#.linear_attn.norm"},
    {"blk.#.ssm_out", "model.layers.#.linear_attn.out_proj"},
};

constexpr ModuleName kPhi3Modules[] = {
    {"blk.#.attn_qkv", "model.layers.#.self_attn.qkv_proj"},
    {"blk.#.ffn_up", "model.layers.#.mlp.gate_up_proj"},
};

constexpr ModuleName kBertModules[] = {
    {"token_embd", "embeddings.word_embeddings"},
    {"token_types", "embeddings.token_type_embeddings"},
    {"position_embd", "embeddings.position_embeddings"},
    {"token_embd_norm", "embeddings.LayerNorm"},
    {"blk.#.attn_q", "encoder.layer.#.attention.self.query"},
    {"blk.#.attn_k", "encoder.layer.#.attention.self.key"},
    {"blk.#.attn_v", "encoder.layer.#.attention.self.value"},
    {"blk.#.attn_output", "encoder.layer.#.attention.output.dense"},
    {"blk.#.attn_output_norm", "encoder.layer.#.attention.output.LayerNorm"},
    {"blk.#.ffn_up", "encoder.layer.#.intermediate.dense"},
    {"blk.#.ffn_down", "encoder.layer.#.output.dense"},
    {"blk.#.layer_output_norm", "encoder.layer.#.output.LayerNorm"},
};

constexpr GgufFamily kFamilies[] = {
    {.architecture = "llama", .model_type = "llama", .read_options = read_llama_options, .pairs_are_adjacent = true},
    {"qwen2", "qwen2", read_llama_options},
    {.architecture = "qwen3", .model_type = "qwen3", .read_options = read_llama_options, .use = GgufUse::kEither},
    {"qwen3moe", "qwen3_moe", read_qwen3_moe_options, kQwen3MoeModules},
    {.architecture = "qwen35",
     .model_type = "qwen3_5_text",
     .read_options = read_qwen35_options,
     .modules = kQwen35Modules,
     .norm_offset = 1,
     .has_partial_rope = true,
     .restore = restore_qwen35},
    {.architecture = "gemma3",
     .model_type = "gemma3_text",
     .read_options = read_gemma3_options,
     .modules = kGemmaModules,
     .norm_offset = 1},
    {"gemma4", "gemma4_text", read_gemma4_options, kGemmaModules},
    {"lfm2", "lfm2", read_lfm2_options, kLfm2Modules},
    {"lfm2moe", "lfm2_moe", read_lfm2_moe_options, kLfm2Modules},
    {"lfm3", "lfm3", read_lfm3_options, kLfm3Modules},
    {.architecture = "phi3",
     .model_type = "phi3",
     .read_options = read_phi3_options,
     .modules = kPhi3Modules,
     .has_partial_rope = true},
    {.architecture = "mistral3",
     .model_type = "ministral3",
     .read_options = read_mistral3_options,
     .pairs_are_adjacent = true},
    {.architecture = "smollm3",
     .model_type = "smollm3",
     .read_options = read_llama_options,
     .pairs_are_adjacent = true},
    {.architecture = "gemma-embedding",
     .model_type = "gemma3_text",
     .read_options = read_gemma_embedding_options,
     .modules = kGemmaModules,
     .norm_offset = 1,
     .use = GgufUse::kEmbeds},
    {.architecture = "bert",
     .model_type = "bert",
     .read_options = read_bert_options,
     .modules = kBertModules,
     .use = GgufUse::kEmbeds,
     .is_decoder = false},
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

bool embeds(const GgufFile& file, const GgufFamily& family) {
  if (family.use != GgufUse::kEither) return family.use == GgufUse::kEmbeds;
  return file.integer(std::string(family.architecture) + ".pooling_type", 0, INT32_MAX, 0) != 0;
}

std::optional<TranslatedName> translate_name(const GgufFamily& family, std::string_view gguf_name) {
  const bool has_suffix = gguf_name.ends_with(".weight") || gguf_name.ends_with(".bias");
  const std::size_t dot = has_suffix ? gguf_name.rfind('.') : gguf_name.size();
  for (const std::span<const ModuleName> modules : {family.modules, std::span<const ModuleName>(kCommonModules)}) {
    for (const ModuleName& module : modules) {
      const auto layer = match(module.gguf, gguf_name.substr(0, dot));
      if (!layer || (!has_suffix && !module.is_buffer)) continue;
      std::string name(module.hugging_face);
      if (!layer->empty()) name.replace(name.find('#'), 1, *layer);
      if (!module.is_buffer) name += gguf_name.substr(dot);
      const bool turns = module.gguf.ends_with(".attn_q") || module.gguf.ends_with(".attn_k");
      return TranslatedName{
          name, turns && family.pairs_are_adjacent,
          module.gguf.ends_with("_norm") && !module.gguf.ends_with("ssm_norm") ? family.norm_offset : 0};
    }
  }
  return {};
}

}  // namespace nopal::source
