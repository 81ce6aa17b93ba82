#include "models/vision/model.h"

#include <algorithm>
#include <cmath>

#include "host/execution/executor.h"
#include "support/json.h"

namespace nopal::vision {
namespace {

std::unique_ptr<Family> read_family(const cact::Component& component) {
  std::unique_ptr<Family> family = find_family(JsonFields(component.settings(), component.file_name()).at("config"));
  if (family) return family;
  fail(ErrorKind::kUnsupported, "{} has a vision encoder of an unknown family; update Nopal", component.file_name());
}

npl_limits whole_tile(std::uint32_t rows) { return kit::make_limits(rows, 1, 1, rows); }

// Tiles mostly share their resizes with the one before, so each stage is kept.
class Resizer {
 public:
  Resizer(host::ThreadTeam& team, Image image, Filter filter) : team_(team), filter_(filter) {
    stages_.push_back(std::move(image));
  }

  const Image& after(std::span<const Size> resizes) {
    for (std::size_t i = 1; i <= resizes.size(); ++i) {
      if (i < stages_.size() && stages_[i].size == resizes[i - 1]) continue;
      stages_.erase(stages_.begin() + i, stages_.end());
      stages_.push_back(resize(team_, stages_.back(), resizes[i - 1], filter_));
    }
    return stages_[resizes.size()];
  }

 private:
  host::ThreadTeam& team_;
  Filter filter_;
  std::vector<Image> stages_;
};

// The encoder's inputs for one tile. Attention does not mind the order of the patches, so they go token by token.
class Patches {
 public:
  Patches(const Family& family, const Tiler& tiler) : family_(family), tiler_(tiler) {}

  void cut(const Image& image, const Tile& tile) {
    const Size grid = family_.grid_of(tile);
    const std::vector<Blend> columns = blends_to(grid.width), rows = blends_to(grid.height);
    pixels_.clear();
    indices_.clear();
    row_indices_.clear();
    weights_.clear();
    const std::uint32_t merge = family_.merge, across = grid.width / merge;
    for (std::uint32_t token = 0; token < family_.tokens_of(tile); ++token) {
      for (std::uint32_t part = 0; part < merge * merge; ++part) {
        const std::uint32_t x = token % across * merge + part % merge, y = token / across * merge + part / merge;
        add_pixels(image, tile.left + x * family_.patch, tile.top + y * family_.patch);
        if (family_.positions == Positions::kFixed) indices_.push_back(y * grid.width + x);
        if (family_.positions == Positions::kByAxis) add_axes(x, y);
        if (family_.positions == Positions::kResized) add_weights(columns[x], rows[y]);
      }
    }
  }

  std::uint32_t count() const { return pixels_.size() / family_.patch_values(); }
  std::vector<const void*> inputs() const {
    if (family_.positions == Positions::kByAxis)
      return {pixels_.data(), indices_.data(), row_indices_.data(), weights_.data()};
    if (family_.positions == Positions::kResized) return {pixels_.data(), weights_.data()};
    return {pixels_.data(), indices_.data()};
  }

 private:
  std::vector<Blend> blends_to(std::uint32_t patches) const {
    if (family_.positions != Positions::kResized) return {};
    return blends(family_.position_side, patches, Filter::kBilinear);
  }

  void add_axes(std::uint32_t x, std::uint32_t y) {
    indices_.push_back(x);
    row_indices_.push_back(family_.position_side + y);
    for (const bool is_sine : {false, true}) {
      for (const std::uint32_t position : {x, y}) {
        for (const float frequency : family_.axis_frequencies) {
          const float angle = static_cast<float>(position) * frequency;
          weights_.push_back(is_sine ? std::sin(angle) : std::cos(angle));
        }
      }
    }
  }

  void add_pixels(const Image& image, std::size_t left, std::size_t top) {
    for (std::size_t y = top; y < top + family_.patch; ++y) {
      const std::uint8_t* bytes = image.at(left, y);
      for (std::size_t x = 0; x < family_.patch; ++x) {
        for (const auto& levels : tiler_.levels) pixels_.push_back(levels[*bytes++]);
      }
    }
  }

  void add_weights(const Blend& across, const Blend& down) {
    const std::size_t side = family_.position_side, start = weights_.size();
    weights_.resize(start + side * side);
    for (std::size_t y = 0; y < down.weights.size(); ++y) {
      float* row = &weights_[start + (down.first + y) * side + across.first];
      for (const double weight : across.weights) *row++ = static_cast<float>(weight * down.weights[y]);
    }
  }

  const Family& family_;
  const Tiler& tiler_;
  std::vector<float> pixels_;
  std::vector<std::uint32_t> indices_, row_indices_;
  std::vector<float> weights_;
};

// Runs a program over whole sequences.
struct Pass {
  Pass(const kit::Graph& graph, const host::Program& program) : executor(program), state(graph, program.limits()) {}

  void run(std::uint32_t rows, std::span<const void* const> inputs, std::vector<float>& output, std::size_t width) {
    output.resize(rows * width);
    void* const data = output.data();
    const host::Step whole{&state, rows, 0};
    state.rewind(0);
    executor.run(host::Phase::kPrefill, {&whole, 1}, inputs, {&data, 1});
  }

  host::Executor executor;
  host::SequenceState state;
};

}  // namespace

Model::Model(const host::Runtime& runtime, const cact::Component& component)
    : family_(read_family(component)),
      tiler_(family_->read_tiler(
          {JsonFields(component.settings(), component.file_name()).at("preprocessor"), component.file_name()})),
      networks_(*family_, component.lookup(), component.cache_type()),
      encode_(runtime, networks_.encoder, {networks_.encoded}, whole_tile(tiler_->most_patches)),
      project_(runtime, networks_.projector, {networks_.projected},
               whole_tile(tiler_->most_patches / (family_->merge * family_->merge))) {
  host::warn_if_slow(runtime, encode_.ops(), encode_.placement(host::Phase::kPrefill));
}

Encoding Model::encode(Image image, std::span<const Tile> tiles, Reporter& reporter) const {
  Resizer resizer(encode_.runtime().team(), std::move(image), tiler_->filter);
  Patches patches(*family_, *tiler_);
  Pass encoder(networks_.encoder, encode_), projector(networks_.projector, project_);
  std::vector<float> encoded;
  Encoding encoding;
  for (const Tile& tile : tiles) {
    patches.cut(resizer.after(tile.resizes), tile);
    encoder.run(patches.count(), patches.inputs(), encoded, family_->width);
    const void* const merged = encoded.data();
    projector.run(family_->tokens_of(tile), {&merged, 1}, encoding.tiles.emplace_back(), family_->output_width);
    reporter.progress("looking at an image", static_cast<double>(encoding.tiles.size()),
                      static_cast<double>(tiles.size()));
  }
  for (const Pass* pass : {&encoder, &projector}) {
    std::ranges::copy(pass->executor.backends_used(), std::back_inserter(encoding.backends));
  }
  return encoding;
}

}  // namespace nopal::vision
