// What a family of models that see provides. Most have a SigLIP encoder; they differ in how they cut an image up, and
// in the projector that turns the encoder's rows into the language model's.
#pragma once

#include <memory>
#include <string>

#include "models/cact/builder.h"
#include "models/vision/tiling.h"
#include "support/json_fwd.h"

namespace nopal::vision {

constexpr const char* kComponent = "vision";
// More would cost too much attention and scratch memory.
constexpr std::uint32_t kMaxTilePatches = 4096;

// An encoder learns a square of positions, or a line of them for each axis.
enum class Positions {
  kFixed,    // every tile has that grid of patches
  kResized,  // to each tile's own grid
  kByAxis,   // its attention also turns by the patch's column and row
};

class Family {
 public:
  // `config` is as config.json. `usual_encoder` is transformers' values for what its "vision_config" leaves out.
  Family(const JsonFields& config, Positions its_positions, std::string_view usual_encoder);
  virtual ~Family() = default;

  // From the inputs that networks.h describes to a row for each patch. This one is SigLIP.
  virtual kit::Tensor encode(cact::Builder& graph, std::uint32_t cache_type) const;
  // From the encoder's rows of a token's patches, side by side.
  virtual kit::Tensor project(cact::Builder& graph, kit::Tensor x) const = 0;
  virtual std::unique_ptr<Tiler> read_tiler(const JsonFields& preprocessor) const = 0;

  std::uint32_t patch_values() const { return patch * patch * kChannels; }
  // In patches.
  Size grid_of(const Tile& tile) const { return {tile.size.width / patch, tile.size.height / patch}; }
  std::uint32_t tokens_of(const Tile& tile) const { return grid_of(tile).area() / (merge * merge); }

  std::string language_type;            // its `model_type`, unless the configuration says
  bool is_tied = false;                 // the language model's head is its embedding
  std::string image_token = "<image>";  // what its chat template writes for an image

  std::uint32_t layers = 0;
  std::uint32_t width = 0;
  std::uint32_t heads = 0;
  std::uint32_t hidden_width = 0;
  std::uint32_t activation = 0;
  float epsilon = 0;
  std::uint32_t patch = 0;  // pixels along a patch's side
  std::uint32_t merge = 1;  // patches along a token's side
  Positions positions;
  std::uint32_t position_side = 0;
  std::vector<float> axis_frequencies;  // of its RoPE, for positions by axis
  std::uint32_t output_width = 0;

 protected:
  static std::uint32_t read_activation(const JsonFields& config, const char* key, const char* usual);

  std::uint32_t image_side_ = 0;  // in pixels; 0 for an encoder that takes any
};

// Null if the configuration is not that of a model that sees. An option that would be ignored is refused by name.
std::unique_ptr<Family> find_family(const Json& config);

// Each is defined in a file of its own.
// Null for a Gemma 4 of which only the language model is supported.
std::unique_ptr<Family> read_gemma4(const JsonFields& config);
std::unique_ptr<Family> read_lfm2_vl(const JsonFields& config);
std::unique_ptr<Family> read_smolvlm(const JsonFields& config);

}  // namespace nopal::vision
