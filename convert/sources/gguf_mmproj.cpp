#include "convert/sources/gguf_mmproj.h"

#include <algorithm>
#include <cmath>

#include "convert/sources/derived.h"
#include "convert/sources/gguf_source.h"
#include "convert/sources/gguf_split.h"
#include "convert/sources/input.h"
#include "convert/sources/transpose.h"
#include "support/json.h"

namespace nopal::source {
namespace {

struct MmprojModule {
  std::string_view theirs;
  std::string_view ours;
  bool is_clipped = false;  // its matrix then lies in a module of its own, beside its limits
};

constexpr MmprojModule kOuterModules[] = {
    {"v.patch_embd.weight", "vision_tower.patch_embedder.input_proj.weight"},
    {"v.position_embd.weight", "vision_tower.patch_embedder.position_embedding_table"},
    {"v.std_bias", "vision_tower.std_bias"},
    {"v.std_scale", "vision_tower.std_scale"},
    {"mm.input_projection.weight", "embed_vision.embedding_projection.weight"},
    {"a.conv1d.0.weight", "audio_tower.subsample_conv_projection.layer0.conv.weight"},
    {"a.conv1d.0.norm.weight", "audio_tower.subsample_conv_projection.layer0.norm.weight"},
    {"a.conv1d.1.weight", "audio_tower.subsample_conv_projection.layer1.conv.weight"},
    {"a.conv1d.1.norm.weight", "audio_tower.subsample_conv_projection.layer1.norm.weight"},
    {"a.input_projection.weight", "audio_tower.subsample_conv_projection.input_proj_linear.weight"},
    {"a.pre_encode.out.weight", "audio_tower.output_proj.weight"},
    {"a.pre_encode.out.bias", "audio_tower.output_proj.bias"},
    {"mm.a.input_projection.weight", "embed_audio.embedding_projection.weight"}};

constexpr MmprojModule kVisionModules[] = {
    {"ln1", "input_layernorm"},           {"attn_post_norm", "post_attention_layernorm"},
    {"ln2", "pre_feedforward_layernorm"}, {"ffn_post_norm", "post_feedforward_layernorm"},
    {"attn_q_norm", "self_attn.q_norm"},  {"attn_k_norm", "self_attn.k_norm"},
    {"attn_q", "self_attn.q_proj", true}, {"attn_k", "self_attn.k_proj", true},
    {"attn_v", "self_attn.v_proj", true}, {"attn_out", "self_attn.o_proj", true},
    {"ffn_gate", "mlp.gate_proj", true},  {"ffn_up", "mlp.up_proj", true},
    {"ffn_down", "mlp.down_proj", true}};

constexpr MmprojModule kAudioModules[] = {
    {"ffn_norm", "feed_forward1.pre_layer_norm"},
    {"ffn_up", "feed_forward1.ffw_layer_1", true},
    {"ffn_down", "feed_forward1.ffw_layer_2", true},
    {"ffn_post_norm", "feed_forward1.post_layer_norm"},
    {"attn_pre_norm", "norm_pre_attn"},
    {"attn_q", "self_attn.q_proj", true},
    {"attn_k", "self_attn.k_proj", true},
    {"attn_v", "self_attn.v_proj", true},
    {"attn_k_rel", "self_attn.relative_k_proj"},
    {"per_dim_scale", "self_attn.per_dim_scale"},
    {"attn_out", "self_attn.post", true},
    {"attn_post_norm", "norm_post_attn"},
    {"conv_norm", "lconv1d.pre_layer_norm"},  // the two norms' names are the other way round
    {"conv_pw1", "lconv1d.linear_start", true},
    {"conv_dw", "lconv1d.depthwise_conv1d"},
    {"norm_conv", "lconv1d.conv_norm"},
    {"conv_pw2", "lconv1d.linear_end", true},
    {"ffn_norm_1", "feed_forward2.pre_layer_norm"},
    {"ffn_up_1", "feed_forward2.ffw_layer_1", true},
    {"ffn_down_1", "feed_forward2.ffw_layer_2", true},
    {"ffn_post_norm_1", "feed_forward2.post_layer_norm"},
    {"ln2", "norm_out"}};

// Empty if it is not one of Gemma 4's. Those of layers are as "v.blk.3.attn_q.weight".
std::string published_name(const std::string& name) {
  const auto outer = std::ranges::find(kOuterModules, name, &MmprojModule::theirs);
  if (outer != std::end(kOuterModules)) return fmt::format("model.{}", outer->ours);
  const bool is_audio = name.starts_with("a.blk.");
  const std::size_t layer_end = name.find('.', 6), module_end = name.rfind('.');
  if ((!is_audio && !name.starts_with("v.blk.")) || layer_end >= module_end) return {};
  const auto modules = is_audio ? std::span<const MmprojModule>(kAudioModules) : kVisionModules;
  const auto module =
      std::ranges::find(modules, name.substr(layer_end + 1, module_end - layer_end - 1), &MmprojModule::theirs);
  if (module == modules.end()) return {};
  std::string part = name.substr(module_end);
  if (part == ".weight" && module->is_clipped) part = ".linear.weight";
  if (module->theirs == "per_dim_scale") part.clear();
  return fmt::format("model.{}.layers.{}.{}{}", is_audio ? "audio_tower" : "vision_tower.encoder",
                     name.substr(6, layer_end - 6), module->ours, part);
}

// No key says so, but the sizes without embeddings for each layer let an image's tokens see each other, which the
// language model's graph cannot do.
bool can_use_encoders(const Source& language) {
  const Json& config = language.config();
  return config.at("model_type") == "gemma4_text" && config.value("hidden_size_per_layer_input", 0) != 0;
}

// What the file does not state is as in the published models, which is also transformers' default.
class Gemma4Source final : public DerivedSource {
 public:
  Gemma4Source(std::unique_ptr<Source> language, const Path& path, const Path& encoders)
      : DerivedSource(std::move(language)), file_(encoders), store_(gather_tensors(file_)) {
    require_projector("vision", "gemma4v");
    describe_language(open_first_part(path));
    describe_vision();
    if (file_.boolean("clip.has_audio_encoder", false)) describe_audio();
    for (const TensorInfo& tensor : base().tensors()) {
      if (tensor.name.starts_with("model.")) rename(tensor.name, "model.language_model." + tensor.name.substr(6));
    }
    for (const TensorInfo& stored : store_.list()) restore(stored);
  }

  const Json& config() const override { return config_; }
  Json side_file(const std::string& name) const override {
    return name == "processor_config.json" ? Json{{"image_processor", {{"do_normalize", false}}}} : Json();
  }

 private:
  void require_projector(const char* encoder, std::string_view expected) const {
    const std::string_view found = file_.string(fmt::format("clip.{}.projector_type", encoder), "");
    if (found != expected)
      fail(ErrorKind::kUnsupported, "{} does not hold Gemma 4's {} encoder; move it away", file_.path(), encoder);
  }

  std::int64_t dimension(const std::string& name, std::size_t axis) const {
    if (!store_.contains(name) || axis >= store_.info(name).shape.size() || store_.info(name).shape[axis] == 0)
      fail(ErrorKind::kBadFile, "{} is corrupt: the tensor {} is missing or misshapen", file_.path(), quote(name));
    return store_.info(name).shape[axis];
  }

  Json sizes(const char* encoder) const {
    const auto size = [&](const char* key) {
      return file_.integer(fmt::format("clip.{}.{}", encoder, key), 1, 1 << 16);
    };
    return {{"num_hidden_layers", size("block_count")},
            {"hidden_size", size("embedding_length")},
            {"intermediate_size", size("feed_forward_length")},
            {"num_attention_heads", size("attention.head_count")}};
  }

  void describe_language(const GgufFile& language) {
    const Json& text = base().config();
    if (dimension("mm.input_projection.weight", 0) != text.at("hidden_size"))
      fail(ErrorKind::kBadFile, "{} is for a model of another width than {}", file_.path(), language.path());
    config_ = {{"model_type", "gemma4"}, {"text_config", text}};
    const std::vector<std::string_view> tokens = language.strings("tokenizer.ggml.tokens");
    config_["image_token_id"] = std::ranges::find(tokens, "<|image|>") - tokens.begin();
    config_["audio_token_id"] = std::ranges::find(tokens, "<|audio|>") - tokens.begin();
  }

  void describe_vision() {
    Json& vision = config_["vision_config"] = sizes("vision");
    const std::int64_t head_width = dimension("v.blk.0.attn_q_norm.weight", 0);
    vision["head_dim"] = head_width;
    vision["num_key_value_heads"] = dimension("v.blk.0.attn_k.weight", 0) / head_width;
    vision["patch_size"] = dimension("v.patch_embd.weight", 3);
    vision["position_embedding_size"] = dimension("v.position_embd.weight", 1);
    vision["standardize"] = store_.contains("v.std_scale");
  }

  void describe_audio() {
    require_projector("audio", "gemma4a");
    Json& audio = config_["audio_config"] = sizes("audio");
    audio["subsampling_conv_channels"] = {dimension("a.conv1d.0.weight", 0), dimension("a.conv1d.1.weight", 0)};
    audio["conv_kernel_size"] = dimension("a.blk.0.conv_dw.weight", 1);
    audio["output_proj_dims"] = dimension("a.pre_encode.out.weight", 0);
  }

  void restore(const TensorInfo& stored) {
    const std::string name = published_name(stored.name);
    if (name.empty())
      fail(ErrorKind::kUnsupported, "{} has the tensor {}, which is not supported", file_.path(), quote(stored.name));
    const auto read = [this, theirs = stored.name] { return store_.read_all(theirs); };
    if (name.ends_with("_min") || name.ends_with("_max")) {
      if (stored.rows() * stored.columns() != 1)
        fail(ErrorKind::kBadFile, "{} is corrupt: the tensor {} is not one value", file_.path(), quote(stored.name));
      define(name, {}, read);
    } else if (name.ends_with("depthwise_conv1d.weight")) {
      define(name, {stored.rows(), 1, stored.columns()}, read);
    } else if (name.ends_with("per_dim_scale")) {
      define(name, stored.shape, [read] {
        std::vector<float> values = read();
        for (float& value : values) value = static_cast<float>(std::log(std::expm1(double{value})));  // undoes softplus
        return values;
      });
    } else if (stored.name == "v.patch_embd.weight") {
      // It is stored as a convolution, with a plane for each colour.
      const std::int64_t rows = dimension(stored.name, 0), colours = dimension(stored.name, 1),
                         pixels = stored.rows() / rows / colours * stored.columns();
      define(name, {rows, pixels * colours}, [=] { return transposed(read(), colours, pixels); });
    } else {
      define(name, stored.shape, read);
    }
  }

  GgufFile file_;
  TensorStore store_;
  Json config_;
};

}  // namespace

std::unique_ptr<Source> with_mmproj(std::unique_ptr<Source> language, const Path& path) {
  const Path encoders = path.parent_path() / ("mmproj-" + path.filename().string());
  if (!can_use_encoders(*language) || !path_exists(encoders)) return language;
  return std::make_unique<Gemma4Source>(std::move(language), path, encoders);
}

bool reads_mmproj(const Path& path) {
  try {
    return can_use_encoders(*open_gguf(path));
  } catch (const Error&) {
    return false;  // its conversion will say why
  }
}

}  // namespace nopal::source
