// Gemma 4 sees an image whole and in its own proportions, through Gemma's blocks with RoPE on two axes.
#include <algorithm>
#include <cmath>

#include "models/language/families/configuration.h"
#include "models/vision/networks.h"

namespace nopal::vision {
namespace {

using kit::Tensor;

class Gemma4Tiler final : public Tiler {
 public:
  Gemma4Tiler(const JsonFields& preprocessor, const Family& family)
      : Tiler(preprocessor, Filter::kBicubic), side_(family.patch * family.merge) {
    const std::uint32_t token_patches = family.merge * family.merge;
    language::require_one_of(preprocessor, "patch_size", {family.patch});
    language::require_one_of(preprocessor, "pooling_kernel_size", {family.merge});
    // In a sliver, all the tokens lie along one axis.
    const std::uint32_t most = std::min(kMaxTilePatches / token_patches, family.position_side / family.merge);
    tokens_ = preprocessor.integer("max_soft_tokens", 1, most, std::min(most, 280U));
    most_patches = tokens_ * token_patches;
    for (auto& channel : levels) {
      for (float& level : channel) level = 2 * level - 1;
    }
  }

  Layout lay_out(Size image, Detail detail) const override {
    constexpr std::uint32_t kFewestTokens = 70;  // of the budgets that it was trained with
    const std::uint32_t tokens = detail == Detail::kLow ? std::min(tokens_, kFewestTokens) : tokens_;
    const double factor =
        std::sqrt(static_cast<double>(tokens) * side_ * side_ / (static_cast<double>(image.width) * image.height));
    auto across = static_cast<std::uint32_t>(factor * image.width / side_),
         down = static_cast<std::uint32_t>(factor * image.height / side_);
    if (across == 0 || down == 0) {
      across = std::clamp(image.width / image.height, 1U, tokens);
      down = std::clamp(image.height / image.width, 1U, tokens);
    }
    const Size size{across * side_, down * side_};
    return {{{"<|image>", {size}, size}}, "<image|>"};
  }

 private:
  std::uint32_t side_;  // of a token, in pixels
  std::uint32_t tokens_;
};

class Gemma4 final : public Family {
 public:
  explicit Gemma4(const JsonFields& config)
      : Family(config, Positions::kByAxis,
               R"({"hidden_size": 768, "num_attention_heads": 12, "num_hidden_layers": 16, "patch_size": 16})") {
    const JsonFields encoder(config.at("vision_config"), "the model's vision_config");
    language_type = "gemma4_text";
    image_token = "<|image|>";
    language::require_one_of(encoder, "hidden_activation", {"gelu_pytorch_tanh"});
    epsilon = encoder.number("rms_norm_eps", 0, 1, 1e-6);
    merge = encoder.integer("pooling_kernel_size", 1, 8, 3);
    if (position_side < merge) encoder.reject("position_embedding_size", "at least pooling_kernel_size");
    kv_heads_ = encoder.integer("num_key_value_heads", 1, heads, heads);
    head_width_ = encoder.integer("head_dim", 4, 1024, 64);
    if (head_width_ % 4 != 0) encoder.reject("head_dim", "a multiple of 4");
    standardizes_ = encoder.boolean("standardize", false);

    const Json none = Json::object();
    const JsonFields rope(encoder.find("rope_parameters") != nullptr ? encoder.at("rope_parameters") : none,
                          "the vision encoder's RoPE settings");
    language::require_one_of(rope, "rope_type", {"axial", "default"});
    for (std::uint32_t i = 0; i < head_width_ / 4; ++i)
      axis_frequencies.push_back(
          static_cast<float>(std::pow(rope.number("rope_theta", 1, 1e12, 100), -4.0 * i / head_width_)));
  }

  Tensor encode(cact::Builder& graph, std::uint32_t cache_type) const override {
    graph.begin_layer("vision.stem");
    Tensor x = graph.linear(graph.input("pixels", NPL_F32, patch_values()), kPatchModule, width);
    for (const char* axis : {"columns", "rows"})
      x = graph.add(x, graph.embedding(graph.input(axis, NPL_I32, 1), kPositionModule, 2 * position_side, width));
    const Tensor table = graph.input("rope table", NPL_F32, head_width_);
    const npl_weight& ones = graph.constant("ones for a head", std::vector(head_width_, 1.0F));

    for (std::uint32_t layer = 0; layer < layers; ++layer) {
      graph.begin_layer(fmt::format("vision.{}", layer));
      const std::string prefix = fmt::format("encoder.layers.{}.", layer);
      const auto linear = [&](Tensor input, const char* module, std::uint32_t rows) {
        return graph.clipped_linear(input, prefix + module, rows);
      };
      const auto norm = [&](Tensor input, const char* module) { return graph.norm(input, prefix + module, epsilon); };
      const auto turn = [&](Tensor input, const char* gains) {
        return graph.rope_table(graph.rms_norm(input, graph.floats(prefix + gains, 1, head_width_), epsilon), table);
      };
      const npl_state* cache = graph.state(NPL_STATE_APPENDED, cache_type, kv_heads_, head_width_);

      Tensor h = norm(x, "input_layernorm");
      const Tensor q = linear(h, "self_attn.q_proj", heads * head_width_);
      const Tensor k = linear(h, "self_attn.k_proj", kv_heads_ * head_width_);
      const Tensor v = graph.rms_norm(linear(h, "self_attn.v_proj", kv_heads_ * head_width_), ones, epsilon);
      graph.store_kv(turn(k, "self_attn.k_norm.weight"), v, cache);
      h = graph.attention(turn(q, "self_attn.q_norm.weight"), cache, 1, false);
      x = graph.add(x, norm(linear(h, "self_attn.o_proj", width), "post_attention_layernorm"));

      h = norm(x, "pre_feedforward_layernorm");
      const Tensor gate = linear(h, "mlp.gate_proj", hidden_width);
      h = graph.activation(NPL_GELU_TANH, gate, linear(h, "mlp.up_proj", hidden_width));
      x = graph.add(x, norm(linear(h, "mlp.down_proj", width), "post_feedforward_layernorm"));
    }
    return x;
  }

  Tensor project(cact::Builder& graph, Tensor x) const override {
    const auto filled = [&](const char* name, std::uint32_t length, double value) -> const npl_weight& {
      return graph.constant(name, std::vector(length, static_cast<float>(value)));
    };
    Tensor sum = graph.slice(x, 0, width);
    for (std::uint32_t patch_index = 1; patch_index < merge * merge; ++patch_index)
      sum = graph.add(sum, graph.slice(x, patch_index * width, width));
    x = graph.affine(sum, filled("pooling", width, std::sqrt(width) / (merge * merge)),
                     standardizes_ ? &graph.floats("std_offset", 1, width) : nullptr);
    if (standardizes_) x = graph.affine(x, graph.floats("std_scale", 1, width));
    x = graph.linear(graph.rms_norm(x, filled("ones", width, 1), epsilon), "embed_vision.embedding_projection",
                     output_width);
    // The language model will multiply these rows by what only a token's embedding needs.
    return graph.affine(x, filled("unscaling", output_width, 1 / std::sqrt(output_width)));
  }

  std::unique_ptr<Tiler> read_tiler(const JsonFields& preprocessor) const override {
    preprocessor.boolean("do_normalize");  // its default is not that of the other families
    return std::make_unique<Gemma4Tiler>(preprocessor, *this);
  }

 private:
  std::uint32_t kv_heads_, head_width_;
  bool standardizes_;
};

}  // namespace

// In the large models an image's tokens also attend to its later ones, which the language model's graph cannot do.
std::unique_ptr<Family> read_gemma4(const JsonFields& config) {
  if (config.find("vision_config") == nullptr || config.find("quantization_config") != nullptr) return nullptr;
  const Json* both_ways =
      JsonFields(config.at("text_config"), "the model's text_config").find("use_bidirectional_attention");
  return both_ways == nullptr || *both_ways == false ? std::make_unique<Gemma4>(config) : nullptr;
}

}  // namespace nopal::vision
