// Layers: the unit of placement, and what a pin names.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plugin-api/kit/ops.h"

namespace nopal::host {

// A name that models give to one layer, or to a stack of layers called NAME.0, NAME.1 and so on.
struct LayerGroup {
  std::string_view name;
  bool is_numbered = false;
  bool is_prefill_only = false;
};
using LayerGroups = std::span<const LayerGroup>;

bool is_prefill_only(std::string_view layer, LayerGroups groups);

// Consecutive ops with the same layer name.
struct Layer {
  std::string_view name;
  std::size_t first_op;
  std::span<const kit::Op> ops;

  std::size_t end_op() const { return first_op + ops.size(); }
};

std::vector<Layer> layers_of(std::span<const kit::Op> ops);

// For each tensor id, the index of the last of `ops` to read it: 0 if none does, and ops.size() for `outputs`.
std::vector<std::size_t> last_uses(std::span<const kit::Op> ops, std::span<const kit::Tensor> outputs);

// The layers of a pin, such as "all", "7", "0-3, 8-11", "GROUP" or "GROUP.0-3".
class LayerPattern {
 public:
  // Throws a kInvalidArgument error that says what is wrong.
  LayerPattern(std::string_view text, LayerGroups groups);

  const std::string& text() const { return text_; }
  bool matches(std::string_view layer) const;
  // Whether it names any layer of the group that `layer` is in.
  bool names_group_of(std::string_view layer) const;

 private:
  struct Range {
    std::string group;  // empty for layers that have only a number
    bool whole = false;
    unsigned first = 0;
    unsigned last = 0;
  };

  static Range parse_range(std::string_view text, LayerGroups groups);

  std::string text_;
  bool is_all_;
  std::vector<Range> ranges_;
};

}  // namespace nopal::host
